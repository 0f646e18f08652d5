//! Fails to compile, with a second panic handler, as soon as anything in the core or the shell links `std`.

#![no_std]

pub use {agentlib_core, agentlib_shell};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
