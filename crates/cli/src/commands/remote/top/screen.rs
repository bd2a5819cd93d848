//! The whole terminal, which is given back as it was found.

use std::io::{Read, stdin};

use anyhow::Result;
use console::{Term, truncate_str};
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::output::print;

/// The alternate screen, with the cursor hidden.
const ENTER: &str = "\x1b[?1049h\x1b[?25l";
const LEAVE: &str = "\x1b[?25h\x1b[?1049l";
const HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";

pub(super) struct Screen {
    /// `None` if there is no keyboard.
    found: Option<Termios>,
}

impl Screen {
    pub(super) fn open() -> Result<Self> {
        let found = tcgetattr(stdin()).ok();
        if let Some(mut by_key) = found.clone() {
            by_key.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
            tcsetattr(stdin(), OptionalActions::Now, &by_key)?;
        }
        print(ENTER)?;
        Ok(Self { found })
    }

    pub(super) fn width(&self) -> usize {
        Term::stdout().size().1.into()
    }

    /// What puts as much of `text` as fits in place of the last frame.
    pub(super) fn frame(&self, text: &str) -> String {
        let (height, mut lines) =
            (usize::from(Term::stdout().size().0), Vec::from_iter(text.lines().map(String::from)));
        if lines.len() > height {
            let hidden = lines.split_off(height.saturating_sub(1)).len();
            lines.push(format!("… and {hidden} more, in a taller window"));
        }
        let width = self.width().saturating_sub(1);
        let lines =
            Vec::from_iter(lines.iter().map(|line| format!("{}{CLEAR_LINE}", truncate_str(line, width, ""))));
        format!("{HOME}{}{CLEAR_BELOW}", lines.join("\n"))
    }

    /// Ends at q, Ctrl-C or SIGTERM.
    pub(super) async fn quit(&self) -> Result<()> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (sender, pressed) = oneshot::channel();
        std::thread::spawn(move || {
            if stdin().lock().bytes().map_while(Result::ok).any(|key| key == b'q') {
                let _ = sender.send(());
            }
        });
        tokio::select! {
            Ok(()) = pressed => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = print(LEAVE);
        if let Some(found) = &self.found {
            let _ = tcsetattr(stdin(), OptionalActions::Now, found);
        }
    }
}
