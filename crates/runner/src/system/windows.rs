use std::ffi::OsString;
use std::io;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;

const NEW_PROCESS_GROUP: u32 = 0x0000_0200;
const NO_WINDOW: u32 = 0x0800_0000;
const SHELL: [&str; 4] = ["cmd", "/d", "/s", "/c"];

pub fn is_root() -> bool {
    false
}

/// Folders under the user's profile are private already.
pub fn make_private(_folder: &Path) -> io::Result<()> {
    Ok(())
}

/// Keeps Ctrl-C from the child.
pub fn shield(command: &mut Command) {
    command.creation_flags(NEW_PROCESS_GROUP);
}

/// Gives the child a console of its own, which outlasts the user's and gets no Ctrl-C from it.
pub fn hide(command: &mut Command) {
    command.creation_flags(NO_WINDOW);
}

pub fn may_be_backdated(_file: &std::fs::Metadata) -> bool {
    true
}

pub fn link_folder(folder: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_dir(folder, link)
}

pub fn share_heap() {}

/// [`hide`] has done this already.
pub fn leave_terminal() {}

pub fn shell(script: &str) -> Vec<String> {
    SHELL.into_iter().chain([script]).map(str::to_owned).collect()
}

pub fn quote(word: &str) -> String {
    format!("\"{}\"", word.replace('"', "\"\""))
}

pub fn command(program: &OsString, arguments: &[&OsString]) -> Command {
    // Windows itself finds only `.exe` files, and npm installs `.cmd` shims.
    #[allow(clippy::disallowed_methods)]
    let mut command = Command::new(which::which(program).unwrap_or_else(|_| program.into()));
    match arguments {
        // cmd does not read its script by the rules that other programs read their arguments by.
        [options @ .., script]
            if program == SHELL[0]
                && options.iter().map(|option| option.to_str()).eq(SHELL[1..].iter().copied().map(Some)) =>
        {
            command.args(options).raw_arg(format!("\"{}\"", script.to_string_lossy()))
        }
        _ => command.args(arguments),
    };
    command
}

/// Calls `handler` on another thread with the number of SIGINT at each Ctrl-C.
pub fn on_signal(handler: impl Fn(u8) + Send + 'static) -> io::Result<()> {
    ctrlc::set_handler(move || handler(2)).map_err(io::Error::other)
}
