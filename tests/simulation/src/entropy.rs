//! Makes the randomness that no `Env` reaches follow the seed.
//!
//! The order of a `HashMap`, and through it tokio's choices in `select!` and `watch`, come from `getrandom`. On Linux
//! std links to that weakly so that a program can supply its own. The AWS client's jitter comes from `fastrand`.

use parking_lot::Mutex;

static RANDOM: Mutex<fastrand::Rng> = Mutex::new(fastrand::Rng::with_seed(0));

/// Call it first thing on a new thread, since each thread draws its hash keys once.
pub fn seed(seed: u64) {
    RANDOM.lock().seed(seed);
    fastrand::seed(seed);
}

/// # Safety
///
/// `buffer` must be valid for writing `length` bytes.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "it stands in for a function of the C library")]
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, _flags: u32) -> isize {
    let mut random = RANDOM.lock();
    for offset in 0..length {
        // SAFETY: the offset is within the buffer.
        unsafe { buffer.add(offset).write(random.u8(..)) };
    }
    length.cast_signed()
}
