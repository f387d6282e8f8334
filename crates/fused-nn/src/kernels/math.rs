//! Branch-free functions and fixed-order reductions that the compiler turns into vector code.

const LANES: usize = 8;

/// e^x to about 2e-7, with x held within ±60 so that no product of results is subnormal.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-60.0, 60.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUND);
    let n = shifted - ROUND;
    let r = n.mul_add(2.121_944_4e-4, n.mul_add(-0.693_359_4, x));
    let tail = r.mul_add(1.0 / 720.0, 1.0 / 120.0).mul_add(r, 1.0 / 24.0).mul_add(r, 1.0 / 6.0).mul_add(r, 0.5);
    tail.mul_add(r, 1.0).mul_add(r, 1.0) * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// ln x for positive normal x. NaN stays NaN.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    // x = 2^e * m with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)).
    let e = (x.to_bits() as i32).wrapping_sub(0x3f35_04f3) >> 23;
    let m = f32::from_bits(x.to_bits().wrapping_sub((e << 23) as u32));
    let s = (m - 1.0) / (m + 1.0);
    let q = s * s;
    let series = q.mul_add(2.0 / 7.0, 2.0 / 5.0).mul_add(q, 2.0 / 3.0).mul_add(q, 2.0);
    (e as f32).mul_add(std::f32::consts::LN_2, s.mul_add(series, x * 0.0))
}

/// The inverse of symlog: e^|x| - 1, with the sign of x. Small values keep their precision.
#[inline(always)]
pub fn symexp(x: f32) -> f32 {
    let size = x.abs();
    let series = size.mul_add(1.0 / 120.0, 1.0 / 24.0).mul_add(size, 1.0 / 6.0).mul_add(size, 0.5).mul_add(size, 1.0);
    if size < 0.125 { size * series } else { exp(size) - 1.0 }.copysign(x)
}

/// sinh⁻¹ x, to about 1e-6.
#[inline(always)]
pub fn asinh(x: f32) -> f32 {
    let size = x.abs().clamp(0.0, 1e18);
    ln(size + size.mul_add(size, 1.0).sqrt()).copysign(x)
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    sigmoid(2.0 * x).mul_add(2.0, -1.0)
}

#[inline(always)]
fn fold_lanes(lanes: [f32; LANES], join: impl Fn(f32, f32) -> f32) -> f32 {
    // Without this barrier, the compiler shapes the loop that filled the lanes after this sum, two lanes at a time.
    let l = std::hint::black_box(lanes);
    join(join(join(l[0], l[4]), join(l[2], l[6])), join(join(l[1], l[5]), join(l[3], l[7])))
}

#[inline(always)]
fn reduce(values: &[f32], start: f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for i in 0..LANES {
            lanes[i] = join(lanes[i], chunk[i]);
        }
    }
    rest.iter().fold(fold_lanes(lanes, &join), |all, &x| join(all, x))
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    reduce(values, 0.0, |a, b| a + b)
}

#[inline(always)]
pub fn max(values: &[f32]) -> f32 {
    reduce(values, f32::NEG_INFINITY, |a, b| if a > b { a } else { b })
}

/// The first of the largest values; zero if they are NaN.
#[inline(always)]
pub fn argmax(values: &[f32]) -> usize {
    let top = max(values);
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [u32::MAX; LANES];
    for (at, chunk) in chunks.iter().enumerate() {
        for i in 0..LANES {
            lanes[i] = lanes[i].min(if chunk[i] == top { (at * LANES + i) as u32 } else { u32::MAX });
        }
    }
    match lanes.into_iter().fold(u32::MAX, u32::min) {
        u32::MAX => rest.iter().position(|value| *value == top).map_or(0, |at| chunks.len() * LANES + at),
        first => first as usize,
    }
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a, a_rest) = a.as_chunks::<32>();
    let (b, b_rest) = b.as_chunks::<32>();
    let mut lanes = [[0.0; LANES]; 4];
    for (a, b) in a.iter().zip(b) {
        for (at, lanes) in lanes.iter_mut().enumerate() {
            *lanes = std::array::from_fn(|i| a[at * LANES + i].mul_add(b[at * LANES + i], lanes[i]));
        }
    }
    let total = std::array::from_fn(|i| 0.0 + lanes[0][i] + lanes[1][i] + lanes[2][i] + lanes[3][i]);
    let total = if a.is_empty() { 0.0 } else { fold_lanes(total, |a, b| a + b) };
    a_rest.iter().zip(b_rest).fold(total, |all, (a, b)| a.mul_add(*b, all))
}

#[inline(always)]
pub fn add(to: &mut [f32], values: &[f32]) {
    for (to, value) in to.iter_mut().zip(values) {
        *to += value;
    }
}

/// Adds each run of `rows` to `to`, in order.
#[inline(always)]
pub fn add_rows(to: &mut [f32], rows: &[f32]) {
    for row in rows.chunks_exact(to.len()) {
        add(to, row);
    }
}

#[inline(always)]
pub fn scale(values: &mut [f32], by: f32) {
    for value in values {
        *value *= by;
    }
}

/// Subtracts from each run of `classes` logits its largest.
#[inline(always)]
pub fn subtract_max(logits: &mut [f32], classes: usize) {
    for run in logits.chunks_exact_mut(classes) {
        let top = max(run);
        for logit in run {
            *logit -= top;
        }
    }
}

#[inline(always)]
pub fn exp_all(values: &mut [f32]) {
    for value in values {
        *value = exp(*value);
    }
}

/// Turns each run of `classes` logits into probabilities.
#[inline(always)]
pub fn softmax(logits: &mut [f32], classes: usize) {
    subtract_max(logits, classes);
    exp_all(logits);
    for run in logits.chunks_exact_mut(classes) {
        scale(run, 1.0 / sum(run));
    }
}

/// `out += Σ weight * table[row]`.
#[inline(always)]
pub fn sum_rows(out: &mut [f32], table: &[f32], entries: &[(u32, f32)]) {
    let done = sum_stretches::<64>(out, 0, table, entries);
    let done = sum_stretches::<32>(out, done, table, entries);
    let done = sum_stretches::<16>(out, done, table, entries);
    sum_stretches::<1>(out, done, table, entries);
}

/// [`sum_rows`] from column `start` on, with `STRETCH` columns of the sum in registers. Returns the first column left.
#[inline(always)]
fn sum_stretches<const STRETCH: usize>(
    out: &mut [f32],
    mut start: usize,
    table: &[f32],
    entries: &[(u32, f32)],
) -> usize {
    let width = out.len();
    for stretch in out[start..].as_chunks_mut::<STRETCH>().0 {
        let mut total = *stretch;
        for &(row, weight) in entries {
            let values = &table[row as usize * width + start..][..STRETCH];
            for i in 0..STRETCH {
                total[i] = values[i].mul_add(weight, total[i]);
            }
        }
        *stretch = total;
        start += STRETCH;
    }
    start
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #[test]
        fn exp_matches_the_library(x in -59.0f32..59.0) {
            proptest::prop_assert!((super::exp(x) / x.exp() - 1.0).abs() < 1e-6);
        }

        #[test]
        fn symexp_and_asinh_match_the_library(power in -20.0f32..4.0) {
            let x = -power.exp();
            proptest::prop_assert!((super::symexp(x) / -(-x).exp_m1() - 1.0).abs() < 3e-6);
            proptest::prop_assert!((super::asinh(x) - x.asinh()).abs() < 2e-6);
        }

        #[test]
        fn argmax_finds_the_first_of_the_largest(values in proptest::collection::vec(0u8..20, 1..40)) {
            let first = values.iter().position(|value| Some(value) == values.iter().max());
            proptest::prop_assert_eq!(Some(super::argmax(&values.into_iter().map(f32::from).collect::<Vec<_>>())), first);
        }

        #[test]
        fn ln_matches_the_library(power in -60.0f32..60.0) {
            proptest::prop_assert!((super::ln(power.exp()) - power).abs() < 1e-6 * power.abs().max(1.0));
        }
    }

    #[test]
    fn nan_is_never_hidden() {
        assert!(super::exp(f32::NAN).is_nan() && super::ln(f32::NAN).is_nan());
    }
}
