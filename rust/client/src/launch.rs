//! Calls the `recalld` Python entry point that is installed beside this binary.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::invocation::Invocation;
use crate::route::own_path;

fn recalld() -> Command {
    let beside = own_path().map(|path| path.with_file_name("recalld"));
    Command::new(beside.filter(|path| path.exists()).unwrap_or_else(|| "recalld".into()))
}

fn not_runnable(error: std::io::Error) -> String {
    format!("Cannot run `recalld` ({error}); install it beside this client or on PATH")
}

/// Replaces this process. It returns only to say why it could not.
pub fn hand_over(invocation: &Invocation) -> String {
    not_runnable(recalld().args(["client", invocation.name()]).args(env::args_os().skip(1)).exec())
}

/// Returns once a daemon answers. The daemon never holds the caller's pipes.
pub fn start_daemon(invocation: &Invocation) -> Result<(), String> {
    let mut command = recalld();
    command.arg("start").stdin(Stdio::null()).stdout(Stdio::null());
    if let Some(index) = invocation.index() {
        command.args(["--index", index]);
    }
    let output = command.output().map_err(not_runnable)?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim_end().to_owned())
    }
}
