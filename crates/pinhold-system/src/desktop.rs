//! Reaching the person at the screen, through the programs that each desktop provides.
//!
//! Text is passed as arguments or variables, never as part of a script. Every function blocks
//! until the program is done; from async code use `spawn_blocking`.

use std::io;
use std::process::{Command, Stdio};

/// Shows a notification. An error means that nobody saw it.
pub fn notify(title: &str, body: &str) -> io::Result<()> {
    let mut command;
    if cfg!(target_os = "macos") {
        command = session_command("osascript");
        command.args([
            "-e",
            r#"on run argv
                display notification (item 2 of argv) with title (item 1 of argv)
            end run"#,
            "--",
            title,
            body,
        ]);
    } else if cfg!(windows) {
        command = session_command("powershell");
        command.env("TITLE", title).env("BODY", body).args([
            "-NoProfile",
            "-Command",
            "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; \
             $icon = New-Object System.Windows.Forms.NotifyIcon; \
             $icon.Icon = [System.Drawing.SystemIcons]::Shield; $icon.Visible = $true; \
             $icon.ShowBalloonTip(10000, $env:TITLE, $env:BODY, 'Warning'); \
             Start-Sleep 10; $icon.Dispose()",
        ]);
    } else {
        command = session_command("notify-send");
        command.args(["--app-name=pinhold", "--", title, &plain_body(body)]);
    }
    run(&mut command)
}

/// Opens an `http` or `https` address in the user's browser, or with the program that `BROWSER`
/// names. It returns once that has started, so always print the address too.
pub fn open_in_browser(url: &str) -> io::Result<()> {
    // The openers also run programs and local files, and an address may come from a server.
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return Err(io::Error::other("only http and https addresses are opened"));
    }
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    let mut command = session_command(match chosen.as_str() {
        "" if cfg!(target_os = "macos") => "open",
        "" if cfg!(windows) => "explorer",
        "" => "xdg-open",
        program => program,
    });
    let mut child = command.arg(url).spawn()?;
    // Some openers last as long as the browser does.
    std::thread::spawn(move || child.wait());
    Ok(())
}

/// A command that can reach the desktop session, and cannot touch a stdio gateway's streams.
pub(crate) fn session_command(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // Clients start us without the session's variables, but its bus has a well-known place.
    #[cfg(target_os = "linux")]
    if std::env::var_os("DBUS_SESSION_BUS_ADDRESS").is_none() {
        let bus = format!("/run/user/{}/bus", rustix::process::getuid().as_raw());
        if std::path::Path::new(&bus).exists() {
            command.env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={bus}"));
        }
    }
    command
}

fn run(command: &mut Command) -> io::Result<()> {
    let program = command.get_program().display().to_string();
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(format!("{program} failed ({status})"))),
        Err(cause) => Err(io::Error::new(
            cause.kind(),
            format!("cannot run {program}: {cause}"),
        )),
    }
}

/// `notify-send` expands backslash escapes in a body, and the desktop then reads it as markup.
fn plain_body(text: &str) -> String {
    text.replace('\\', r"\\")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_stays_text() {
        assert_eq!(plain_body(r"<b>&\074"), r"&lt;b&gt;&amp;\\074");
    }

    #[test]
    fn only_web_addresses_are_opened() {
        let error = open_in_browser("--help").unwrap_err();
        assert!(error.to_string().contains("only http and https"));
    }
}
