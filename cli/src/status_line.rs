//! A line of progress on a terminal that belongs to the recorded program.
//!
//! Drawing at the cursor would overwrite the program's prompts and unfinished lines. So the bottom
//! row is taken out of the scrolling region, and the cursor is put back after each update. Every
//! update is one write, which the kernel does not mix with the program's.

use memlens_report::text;
use std::io::{IsTerminal, Write};

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
/// Down and up again in the same column, which scrolls if the cursor is in the bottom row.
const MAKE_ROOM: &str = "\x1bD\x1b[A";
const SCROLL_ALL_ROWS: &str = "\x1b[r";
const ERASE_BELOW: &str = "\x1b[J";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Size {
    rows: u16,
    columns: u16,
}

/// Shows nothing unless standard error is a terminal. It gives the row back when dropped.
pub struct StatusLine {
    enabled: bool,
    shown: Option<Size>,
}

impl StatusLine {
    pub fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { enabled: std::io::stderr().is_terminal() && !is_dumb, shown: None }
    }

    pub fn show(&mut self, message: &str) {
        let size = if self.enabled { usable_terminal() } else { None };
        let mut update = String::new();
        if size != self.shown {
            update += &self.release();
        }
        if let Some(Size { rows, columns }) = size {
            if self.shown.is_none() {
                update += MAKE_ROOM;
            }
            let message = text::trim_end(message, usize::from(columns) - 1);
            update += &format!(
                "{SAVE_CURSOR}\x1b[1;{}r\x1b[{rows};1H\x1b[0;2m{message}\x1b[0m\x1b[K{RESTORE_CURSOR}",
                rows - 1
            );
        }
        self.shown = size;
        let _ = std::io::stderr().write_all(update.as_bytes());
    }

    fn release(&mut self) -> String {
        let Some(Size { rows, .. }) = self.shown.take() else {
            return String::new();
        };
        format!("{SAVE_CURSOR}{SCROLL_ALL_ROWS}\x1b[{rows};1H{ERASE_BELOW}{RESTORE_CURSOR}")
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        let _ = std::io::stderr().write_all(self.release().as_bytes());
    }
}

/// `None` while memlens is a background job, or a program such as an editor or a pager has taken
/// the terminal out of line mode to draw on all of it.
#[cfg(unix)]
fn usable_terminal() -> Option<Size> {
    // SAFETY: both structures are plain data, and each call writes only to the one it is given.
    let (size, modes, foreground, own_group) = unsafe {
        let mut size: libc::winsize = std::mem::zeroed();
        let mut modes: libc::termios = std::mem::zeroed();
        libc::ioctl(libc::STDERR_FILENO, libc::TIOCGWINSZ, &mut size);
        libc::tcgetattr(libc::STDERR_FILENO, &mut modes);
        (size, modes, libc::tcgetpgrp(libc::STDERR_FILENO), libc::getpgrp())
    };
    let size = match size.ws_row {
        // A terminal that nobody has sized, such as a serial line, has the classic size.
        0 => Size { rows: 24, columns: 80 },
        rows => Size { rows, columns: size.ws_col },
    };
    let in_background = foreground > 0 && foreground != own_group;
    let has_room = size.rows >= 4 && size.columns >= 10;
    (has_room && !in_background && modes.c_lflag & libc::ICANON != 0).then_some(size)
}

#[cfg(not(unix))]
fn usable_terminal() -> Option<Size> {
    None
}
