//! The same model on the CPU.

use std::ops::Range;

use super::{LAYERS, Layout, WIDTH, row};
use crate::common::{Outcome, check_close};

/// The keys and the values of each layer.
type Cache = [(Vec<f32>, Vec<f32>); LAYERS];

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

fn rms_norm(x: &[f32], gain: &[f32]) -> Vec<f32> {
    let root = (dot(x, x) / x.len() as f32 + 1e-5).sqrt();
    x.iter()
        .zip(gain)
        .map(|(x, gain)| x / root * gain)
        .collect()
}

fn project(matrix: &[f32], x: &[f32]) -> Vec<f32> {
    matrix.chunks(x.len()).map(|row| dot(row, x)).collect()
}

fn attend(query: &[f32], keys: &[f32], values: &[f32]) -> Vec<f32> {
    let head = |first: usize| {
        let head = first..first + 32;
        let weight =
            |key: &[f32]| (dot(&query[head.clone()], &key[head.clone()]) / 32f32.sqrt()).exp();
        let weights: Vec<f32> = keys.chunks(WIDTH).map(weight).collect();
        let total: f32 = weights.iter().sum();
        head.map(move |channel| {
            let terms = values.chunks(WIDTH).zip(&weights);
            terms
                .map(|(value, weight)| value[channel] * weight)
                .sum::<f32>()
                / total
        })
    };
    (0..WIDTH).step_by(32).flat_map(head).collect()
}

/// The logits that follow `token`.
fn step(
    layout: &Layout,
    weights: &[f32],
    cache: &mut Cache,
    (token, position): (usize, usize),
) -> Vec<f32> {
    let tensor = |range: &Range<usize>| &weights[range.clone()];
    let mut x = add(
        &tensor(&layout.tokens)[row(token)],
        &tensor(&layout.positions)[row(position)],
    );
    for (layer, (keys, values)) in layout.layers.iter().zip(cache) {
        let [to_query, to_key, to_value, to_output] = layer.attention.each_ref().map(tensor);
        let normed = rms_norm(&x, tensor(&layer.gains[0]));
        keys.extend(project(to_key, &normed));
        values.extend(project(to_value, &normed));
        let attended = attend(&project(to_query, &normed), keys, values);
        x = add(&x, &project(to_output, &attended));

        let mut hidden = project(tensor(&layer.up), &rms_norm(&x, tensor(&layer.gains[1])));
        hidden.iter_mut().for_each(|value| *value = value.max(0.0));
        x = add(&x, &project(tensor(&layer.down), &hidden));
    }
    project(tensor(&layout.unembed), &rms_norm(&x, tensor(&layout.gain)))
}

/// Checks the `logits` that the GPU gave after each of `tokens`.
pub fn check(layout: &Layout, weights: &[f32], tokens: &[usize], logits: &[f32]) -> Outcome {
    let mut cache = Cache::default();
    let inputs = tokens.iter().copied().zip(0..);
    let expected = inputs.flat_map(|input| step(layout, weights, &mut cache, input));
    // Logits lie around 0, where rounding is not relative, so their exponentials are compared.
    let logits = Vec::from_iter(logits.iter().copied().map(f32::exp));
    check_close(&logits, &Vec::from_iter(expected.map(f32::exp)))
}
