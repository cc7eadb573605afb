use occ_runtime::{HeldView, cudarc::driver::DevicePtrMut};

fn writable(_: impl DevicePtrMut<f32>) {}
fn sent(_: impl Send) {}

fn view_written(view: HeldView<f32>) {
    writable(view);
}

fn view_sent_to_another_thread(view: HeldView<f32>) {
    sent(view);
}

fn main() {}
