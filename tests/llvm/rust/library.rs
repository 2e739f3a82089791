//! What Rust's standard library makes of collections, formatting, panics, threads and wide numbers.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("dropped {}", self.0);
    }
}

thread_local!(static CALLS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });

fn checked(index: usize) -> u32 {
    let _guard = Noisy("guard");
    CALLS.set(CALLS.get() + 1);
    [1, 2, 3][index]
}

fn main() {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for number in 0..black_box(5000u64) {
        *counts.entry(format!("{:x}", number * number % 97)).or_default() += 1;
    }
    let sorted: BTreeMap<_, _> = counts.into_iter().collect();
    println!("{} {:?}", sorted.len(), sorted.iter().step_by(9).collect::<Vec<_>>());

    let mut bytes: Vec<u8> = (0..black_box(1000u32)).map(|it| (it * it / 7) as u8).collect();
    println!("{} {:?}", bytes.iter().map(|&it| u64::from(it)).sum::<u64>(), bytes.iter().position(|&it| it == 200));
    bytes.sort_unstable();
    bytes.reverse();
    let text = String::from_utf8_lossy(&bytes).to_uppercase();
    println!("{} {} {:?}", text.chars().count(), text.is_ascii(), black_box("a needle in hay").find("needle"));

    std::panic::set_hook(Box::new(|_| println!("panicking")));
    println!("{:?}", [1, 5].map(|index| std::panic::catch_unwind(|| checked(black_box(index))).ok()));
    println!("{}", CALLS.get());

    let (total, list, (sender, receiver)) = (AtomicU64::new(0), Arc::new(Mutex::new(Vec::new())), mpsc::channel());
    std::thread::scope(|scope| {
        for id in 0..3u64 {
            let (total, list, sender) = (&total, list.clone(), sender.clone());
            scope.spawn(move || {
                total.fetch_add(id, Ordering::Relaxed);
                list.lock().unwrap().push(id);
                std::hint::spin_loop();
                sender.send(id).unwrap();
            });
        }
    });
    println!("{total:?} {} {}", list.lock().unwrap().len(), receiver.try_iter().sum::<u64>());

    for x in black_box([0.5f64, -2.5, 1e30, -1e300, f64::NAN]) {
        println!("{} {} {} {} {} {}", x as u8, x as i64, x as i128, x as u128, x.round(), x.max(0.25).mul_add(x, 1.0));
    }
    let wide = black_box(u128::MAX / 3);
    println!("{:?} {} {:?}", wide.checked_mul(5), (wide as i128).rotate_left(77) % 1000, wide.cmp(&7));
}
