//! What this process was asked, and how the daemon is told.

use std::env;
use std::io::{IsTerminal, stderr, stdin, stdout};

use serde_json::{Map, Value, json};

use crate::route::Route;

const PROTOCOL: u32 = 1;
const FORWARDED_ENVIRONMENT: [&str; 6] = [
    "NO_COLOR",
    "TERM",
    "CLAUDE_PROJECT_DIR",
    "CLAWLIKE_CLASSIFIER_ENABLED",
    "CLAWLIKE_MAX_TOKENS",
    "COLUMNS",
];
const OUTSIDE_DAEMON: [&str; 4] = ["daemon", "doctor", "mcp", "setup"];

pub struct Invocation {
    name: String,
    args: Vec<String>,
}

impl Invocation {
    pub fn from_process() -> Self {
        let mut args = env::args_os().map(|arg| arg.to_string_lossy().into_owned());
        let program = args.next().unwrap_or_default();
        let name = program.rsplit('/').next().unwrap_or_default().to_owned();
        Self { name, args: args.collect() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn before_separator(&self) -> impl Iterator<Item = &str> {
        self.args.iter().map(String::as_str).take_while(|arg| *arg != "--")
    }

    pub fn index(&self) -> Option<&str> {
        let mut args = self.before_separator();
        while let Some(arg) = args.next() {
            if arg == "--index" {
                return args.next();
            }
            if let Some(name) = arg.strip_prefix("--index=") {
                return Some(name);
            }
        }
        self.index_in_uri()
    }

    /// A search of another index prints `qmd://…?index=NAME`, and callers pass that on to `get`.
    fn index_in_uri(&self) -> Option<&str> {
        self.command().filter(|command| matches!(*command, "get" | "multi-get"))?;
        let mut uris = self.args.iter().filter(|arg| arg.starts_with("qmd://"));
        uris.find_map(|uri| uri.rsplit_once("?index=")?.1.split([':', ',']).next())
    }

    pub fn command(&self) -> Option<&str> {
        let mut args = self.before_separator();
        while let Some(arg) = args.next() {
            if matches!(arg, "--index" | "--group") {
                args.next();
            } else if !arg.starts_with('-') {
                return Some(arg);
            }
        }
        None
    }

    pub fn runs_outside_daemon(&self) -> bool {
        self.command().is_some_and(|command| OUTSIDE_DAEMON.contains(&command))
    }

    pub fn only_asks_for_help(&self) -> bool {
        self.command().is_none_or(|command| command == "help")
            || self.before_separator().any(|arg| matches!(arg, "--help" | "-h"))
    }

    pub fn envelope(&self, route: &Route) -> Vec<u8> {
        let environment: Map<String, Value> = FORWARDED_ENVIRONMENT
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), env::var(key).ok()?.into())))
            .collect();
        let cwd = env::current_dir().ok().map(|dir| dir.to_string_lossy().into_owned());
        json!({
            "protocol": PROTOCOL,
            "replace_older_than": route.is_own_daemon().then_some(env!("CARGO_PKG_VERSION")),
            "token": route.token(),
            "cwd": cwd,
            "request": {
                "op": "run",
                "program": self.name,
                "args": self.args,
                "env": environment,
                "stdin_tty": stdin().is_terminal(),
                "stdout_tty": stdout().is_terminal(),
                "stderr_tty": stderr().is_terminal(),
            },
        })
        .to_string()
        .into_bytes()
    }
}
