//! A transformer on a small eager tensor library, `tensor.rs`. Its tensors come from a `Pool` and its cuBLAS calls go
//! through `library_call`, so one `Graph::run` around the step is all that graphs take.

#[path = "../transformer/blas.rs"]
mod blas;
#[path = "../common/mod.rs"]
mod common;
mod tensor;
#[path = "../transformer/mod.rs"]
mod transformer;

use std::{ops::Range, process::ExitCode};

use occ_runtime::{Graph, Result};
use tensor::{Device, Tensor};
use transformer::{HIDDEN, Layout, POSITIONS, WIDTH, cpu};

struct Model<'d> {
    tokens: Tensor<'d>,
    positions: Tensor<'d>,
    layers: Vec<Layer<'d>>,
    gain: Tensor<'d>,
    unembed: Tensor<'d>,
}

struct Layer<'d> {
    gains: [Tensor<'d>; 2],
    to_query: Tensor<'d>,
    to_key: Tensor<'d>,
    to_value: Tensor<'d>,
    to_output: Tensor<'d>,
    up: Tensor<'d>,
    down: Tensor<'d>,
    /// These two have a row for each position from the start, so that every step gets the same addresses from the pool.
    keys: Tensor<'d>,
    values: Tensor<'d>,
}

impl<'d> Layer<'d> {
    fn forward(&mut self, x: Tensor<'d>, position: usize) -> Result<Tensor<'d>> {
        let normed = x.rms_norm(&self.gains[0])?;
        let query = normed.project(&self.to_query)?;
        let key = normed.project(&self.to_key)?;
        let value = normed.project(&self.to_value)?;
        self.keys.set_row(position, &key)?;
        self.values.set_row(position, &value)?;
        let attended = query.attend(&self.keys, &self.values, position + 1)?;
        let x = (x + attended.project(&self.to_output)?)?;

        let hidden = x.rms_norm(&self.gains[1])?.project(&self.up)?.relu()?;
        x + hidden.project(&self.down)?
    }
}

impl<'d> Model<'d> {
    /// The logits that follow `token`.
    fn forward(&mut self, token: usize, position: usize) -> Result<Tensor<'d>> {
        let mut x = (self.tokens.row(token)? + self.positions.row(position)?)?;
        for layer in &mut self.layers {
            x = layer.forward(x, position)?;
        }
        x.rms_norm(&self.gain)?.project(&self.unembed)
    }

    fn load(device: &'d Device, layout: &Layout, weights: &[f32]) -> Result<Self> {
        let load = |range: &Range<usize>| device.upload(&weights[range.clone()], WIDTH);
        let layers = layout.layers.iter().map(|layer| {
            Ok(Layer {
                gains: [load(&layer.gains[0])?, load(&layer.gains[1])?],
                to_query: load(&layer.attention[0])?,
                to_key: load(&layer.attention[1])?,
                to_value: load(&layer.attention[2])?,
                to_output: load(&layer.attention[3])?,
                up: load(&layer.up)?,
                down: device.upload(&weights[layer.down.clone()], HIDDEN)?,
                keys: device.zeros([POSITIONS, WIDTH])?,
                values: device.zeros([POSITIONS, WIDTH])?,
            })
        });
        Ok(Self {
            tokens: load(&layout.tokens)?,
            positions: load(&layout.positions)?,
            layers: layers.collect::<Result<_>>()?,
            gain: load(&layout.gain)?,
            unembed: load(&layout.unembed)?,
        })
    }
}

fn main() -> ExitCode {
    common::run(|ctx| {
        // cuBLAS calls are captured, which the default stream does not allow.
        let stream = ctx.new_stream()?;
        let device = Device::new(&stream)?;
        if device.blas.is_none() {
            println!("cuBLAS is not installed, so a kernel takes its place");
        }
        let (layout, weights) = transformer::weights();
        let mut model = Model::load(&device, &layout, &weights)?;

        let mut graph = Graph::new();
        let (mut tokens, mut logits) = (vec![1], Vec::new());
        for position in 0..POSITIONS {
            let next = graph.run(&stream, (), |()| model.forward(tokens[position], position))?;
            let next = next.to_vec()?;
            tokens.push(transformer::likeliest(&next));
            logits.extend(next);
        }
        println!("decoded {tokens:?}");
        println!("{}\n{:?}", graph.report(), device.pool.usage());

        cpu::check(&layout, &weights, &tokens[..POSITIONS], &logits)
    })
}
