// An MCP server whose one tool tries what it is told to, and answers "ok …" or "failed …".
// It is built as a native program, as a WASI module and as a component.
//
// The operand comes in hex, so that it is the sandbox that stops a path, and no check on the call.

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char answer[512];

static void ok(const char *text) { snprintf(answer, sizeof answer, "ok %.400s", text); }
static void failed(const char *text) { snprintf(answer, sizeof answer, "failed %.400s", text); }

#ifndef __wasi__
#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int dial(int port) {
  struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  return connect(fd, (struct sockaddr *)&to, sizeof to) ? -1 : fd;
}

static void dial_unix(const char *path) {
  struct sockaddr_un to = {.sun_family = AF_UNIX};
  strncpy(to.sun_path, path, sizeof to.sun_path - 1);
  int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  fd < 0 || connect(fd, (struct sockaddr *)&to, sizeof to) ? failed(strerror(errno)) : ok("");
}

static void get(const char *authority) {
  char head[13] = "";
  int fd = dial(atoi(strrchr(getenv("HTTP_PROXY"), ':') + 1));
  dprintf(fd, "GET http://%s/ HTTP/1.1\r\n\r\n", authority);
  recv(fd, head, 12, MSG_WAITALL);
  strcmp(head + 9, "200") ? failed(head + 9) : ok("200");
  close(fd);
}

#elif defined(WASI_VERSION)
// wasi:http by the canonical ABI, which saves a generator of bindings.
#define IMPORT(from, name) \
  __attribute__((import_module("wasi:" from "@" WASI_VERSION), import_name(name)))
#define METHOD(name) IMPORT("http/types", "[method]" name)
IMPORT("http/types", "[constructor]fields") int new_fields(void);
IMPORT("http/types", "[constructor]outgoing-request") int new_request(int);
METHOD("outgoing-request.set-scheme") int set_scheme(int, int, int, int, int);
METHOD("outgoing-request.set-authority") int set_authority(int, int, const char *, int);
METHOD("outgoing-request.set-path-with-query") int set_path(int, int, const char *, int);
METHOD("future-incoming-response.subscribe") int subscribe(int);
METHOD("future-incoming-response.get") void take(int, void *);
METHOD("incoming-response.status") int status(int);
IMPORT("http/outgoing-handler", "handle") void handle(int, int, int, void *);
IMPORT("io/poll", "[method]pollable.block") void block(int);

__attribute__((export_name("cabi_realloc"))) void *cabi_realloc(void *old, int size, int align,
                                                                int wanted) {
  return realloc(old, wanted);
}

static void get_as(int is_secure, const char *authority) {
  _Alignas(8) int out[16] = {0};
  int request = new_request(new_fields());
  set_scheme(request, 1, is_secure, 0, 0);
  set_authority(request, 1, authority, strlen(authority));
  set_path(request, 1, "/", 1);
  handle(request, 0, 0, out);
  if ((char)out[0]) return failed("to send");
  int future = out[2];
  block(subscribe(future));
  take(future, out);
  !(char)out[4] && status(out[6]) == 200 ? ok("200") : failed("to get");
}

static void get(const char *authority) { get_as(0, authority); }

IMPORT("sockets/instance-network", "instance-network") int network(void);
IMPORT("sockets/tcp-create-socket", "create-tcp-socket") void new_socket(int, void *);
IMPORT("sockets/tcp", "[method]tcp-socket.start-connect")
void start_connect(int, int, int, int, int, int, int, int, int, int, int, int, int, int, void *);

static int dial(int port) {
  int out[2] = {0};
  errno = EACCES;
  new_socket(0, out);
  if ((char)out[0]) return -1;
  start_connect(out[1], network(), 0, port, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, out);
  return (char)out[0] ? -1 : 0;
}
#endif

static void try(const char *action, const char *operand) {
  char text[256] = "";
  FILE *file;
  if (!strcmp(action, "read")) {
    if (!(file = fopen(operand, "r"))) return failed(strerror(errno));
    fscanf(file, "%200[a-z ]", text);
    fclose(file);
    ok(text);
  } else if (!strcmp(action, "write")) {
    file = fopen(operand, "w");
    file && fputs("written", file) >= 0 && !fclose(file) ? ok("") : failed(strerror(errno));
  } else if (!strcmp(action, "env")) {
    getenv(operand) ? ok(getenv(operand)) : failed("unset");
  } else if (!strcmp(action, "spin")) {
    fclose(fopen(operand, "w"));
    for (volatile int turns = 0;; turns = 1) {}
  } else if (!strcmp(action, "hog")) {
    for (char *volatile more; (more = malloc(1 << 20));) memset(more, 1, 1 << 20);
    failed("out of memory");
#ifndef __wasi__
  } else if (!strcmp(action, "unix")) {
    dial_unix(operand);
#endif
#ifdef WASI_VERSION
  } else if (!strcmp(action, "get-securely")) {
    get_as(1, operand);
#endif
#if !defined(__wasi__) || defined(WASI_VERSION)
  } else if (!strcmp(action, "get")) {
    get(operand);
  } else if (!strcmp(action, "connect")) {
    dial(atoi(operand)) < 0 ? failed(strerror(errno)) : ok("");
#endif
  } else {
    strcpy(answer, "unknown action");
  }
}

// What follows `"key":` in the line, up to the end of that plain value.
static const char *member(const char *line, const char *key, char *out) {
  char quoted[32];
  snprintf(quoted, sizeof quoted, "\"%s\":", key);
  const char *at = strstr(line, quoted);
  *out = 0;
  if (at) sscanf(at + strlen(quoted), " %2000[^,}]", out);
  return out;
}

int main(void) {
  static char line[1 << 16], id[2048], value[2048], action[32], operand[1024];
  while (fgets(line, sizeof line, stdin)) {
    if (!*member(line, "id", id)) continue;
    printf("{\"jsonrpc\":\"2.0\",\"id\":%s,", id);
    member(line, "method", value);
    if (!strcmp(value, "\"initialize\"")) {
      printf("\"result\":{\"protocolVersion\":\"2025-11-25\",\"capabilities\":{\"tools\":{}},"
             "\"serverInfo\":{\"name\":\"probe\",\"version\":\"1\"}}");
    } else if (!strcmp(value, "\"tools/list\"")) {
      printf("\"result\":{\"tools\":[{\"name\":\"get_outcome\",\"description\":\"Get an outcome.\","
             "\"inputSchema\":{\"type\":\"object\"}}]}");
    } else if (!strcmp(value, "\"tools/call\"")) {
      sscanf(member(line, "action", value), "\"%31[a-z-]", action);
      memset(operand, 0, sizeof operand);
      member(line, "hex", value);
      for (int i = 0; sscanf(value + 1 + 2 * i, "%2hhx", &operand[i]) == 1;) i++;
      try(action, operand);
      printf("\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"%s\"}]}", answer);
    } else {
      printf("\"error\":{\"code\":-32601,\"message\":\"no such method\"}");
    }
    puts("}");
    fflush(stdout);
  }
}
