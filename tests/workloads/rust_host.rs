// A Rust program whose threads compute, allocate and panic. With "overflow" it then overflows its
// stack, which Rust's own SIGSEGV handler reports. Usage: rust_host [overflow]
use std::{env, fs, panic, ptr, thread};

fn cpu_ms() -> f64 {
    let text = fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    text.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e6
}

#[inline(never)]
#[no_mangle]
pub fn work_in_rust() -> u8 {
    let block = vec![1u8; 1 << 20];
    block.iter().fold(0, |sum, byte| sum ^ unsafe { ptr::read_volatile(byte) })
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    let frame = [depth; 64];
    if unsafe { ptr::read_volatile(&frame[1]) } == u64::MAX {
        return 0;
    }
    descend(depth + 1) + unsafe { ptr::read_volatile(&frame[0]) }
}

fn work() -> (bool, f64) {
    let mut good = true;
    while cpu_ms() < 250.0 {
        good &= work_in_rust() == 0 && panic::catch_unwind(|| panic!("on purpose")).is_err();
    }
    (good, cpu_ms())
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    if env::args().len() > 1 {
        thread::spawn(|| descend(0)).join().unwrap();
    }
    let other = thread::spawn(work);
    let (good, ms) = work();
    let (other_good, other_ms) = other.join().unwrap();
    println!("{} cpu_ms={:.1}", if good && other_good { "ok" } else { "FAIL" }, ms + other_ms);
}
