//! Ways for a Rust program to wait. The first argument chooses one.
use std::{env, net::TcpListener, sync::mpsc, sync::Mutex, time::Duration};

fn main() {
    let (_sender, receiver) = mpsc::channel::<()>();
    match env::args().nth(1).unwrap().as_str() {
        "mutex" => {
            let mutex = Mutex::new(());
            let _twice = (mutex.lock(), mutex.lock());
        }
        "timed-channel" => drop(receiver.recv_timeout(Duration::from_secs(30))),
        _ => drop(TcpListener::bind("127.0.0.1:0").unwrap().accept()),
    }
}
