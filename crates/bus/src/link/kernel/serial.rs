//! Hands a UART to the kernel's MCTP serial driver.
#![expect(unsafe_code, reason = "the kernel boundary: rustix cannot set a line discipline")]

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

use super::Kernel;
use crate::link::Tty;

const N_MCTP: libc::c_int = 28;

impl Kernel {
    /// Makes the next free interface `mctpserialN`, which lasts until the result is dropped.
    pub fn attach_serial(path: &Path, baud: u32) -> io::Result<Tty> {
        let (tty, discipline) = (Tty::open(path, baud)?, N_MCTP);
        // SAFETY: TIOCSETD reads one `int`, which is what the pointer points to.
        if unsafe { libc::ioctl(tty.as_fd().as_raw_fd(), libc::TIOCSETD, &raw const discipline) } == 0 {
            return Ok(tty);
        }
        Err(match io::Error::last_os_error() {
            unknown if unknown.kind() == io::ErrorKind::InvalidInput => {
                io::Error::other("this kernel was built without CONFIG_MCTP_SERIAL")
            }
            other => other,
        })
    }
}
