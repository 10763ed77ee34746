-- wrk script: posts one request with ever new ids, and checks every reply.
-- Arguments: a file with the body after its id, a file with the reply's expected result,
-- the number of replies at which to stop (0 for none), then header names and values.

local function read(path)
  local file = assert(io.open(path, "rb"))
  return file:read("*a")
end

local threads = {}
local rest, expected, most, id

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  rest, expected, most, id = read(args[1]), read(args[2]), tonumber(args[3]), 0
  good, bad, sample = 0, 0, ""
  for i = 4, #args, 2 do
    wrk.headers[args[i]] = args[i + 1]
  end
end

function request()
  id = id + 1
  return wrk.format("POST", nil, nil, '{"jsonrpc":"2.0","id":' .. id .. rest)
end

function response(status, _, body)
  -- Comparing a megabyte would make wrk the bottleneck, so: the start, and the length.
  local spare = #body - #expected
  if status == 200 and spare >= 0 and spare < 100 and body:find(expected:sub(1, 200), 1, true) then
    good = good + 1
    if good == most then
      wrk.thread:stop()
    end
  else
    bad, sample = bad + 1, status .. " " .. body:sub(1, 500)
  end
end

function done(summary, latency)
  local errors, thread = summary.errors, threads[1]
  local failed = thread:get("bad") + errors.connect + errors.read + errors.write + errors.timeout
  print("outcome", thread:get("good"), failed, latency:percentile(50), thread:get("sample"))
end
