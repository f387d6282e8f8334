//! NumPy's legacy `RandomState`, and the seed that the reference gives it.
//!
//! The Mersenne Twister is written out here because night needs to skip thousands of outputs a step, which is
//! several times faster without tempering them, and because snapshots need its state.

use serde::{Deserialize, Serialize};

const WORDS: usize = 624;
const LAG: usize = 397;

/// The seed of an episode: CPython's 64-bit `hash((seed, episode)) % (2**31 - 1)`.
pub fn episode_seed(seed: u64, episode: u64) -> u32 {
    // CPython hashes a tuple with a round of xxHash for each element, and an integer modulo a Mersenne prime.
    const PRIME_1: u64 = 11_400_714_785_074_694_791;
    const PRIME_2: u64 = 14_029_467_366_897_019_727;
    const PRIME_5: u64 = 2_870_177_450_012_600_261;
    let mixed = [seed, episode].into_iter().fold(PRIME_5, |sum, value| {
        sum.wrapping_add((value % ((1 << 61) - 1)).wrapping_mul(PRIME_2)).rotate_left(31).wrapping_mul(PRIME_1)
    });
    let hash = match mixed.wrapping_add(2 ^ PRIME_5 ^ 3_527_539) as i64 {
        -1 => 1_546_275_796,
        hash => hash,
    };
    hash.rem_euclid(i64::from(i32::MAX)) as u32
}

/// MT19937 with NumPy's ways of making doubles and integers from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Random {
    words: [u32; WORDS],
    /// How many of `words` are spent.
    used: usize,
}

impl Random {
    pub fn new(seed: u32) -> Self {
        let mut words = [seed; WORDS];
        for i in 1..WORDS {
            words[i] = (words[i - 1] ^ (words[i - 1] >> 30)).wrapping_mul(1_812_433_253).wrapping_add(i as u32);
        }
        Self { words, used: WORDS }
    }

    /// A double in `[0, 1)` with 53 random bits.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        let high = self.word();
        double(high, self.word())
    }

    /// Whether a draw falls below `probability`.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.uniform() < probability
    }

    /// An integer below `count`. A single choice draws nothing.
    #[inline]
    pub fn below(&mut self, count: u32) -> u32 {
        if count <= 1 {
            return 0;
        }
        let mask = u32::MAX >> (count - 1).leading_zeros();
        loop {
            let value = self.word() & mask;
            if value < count {
                return value;
            }
        }
    }

    /// Fills `out` with what as many calls of [`uniform`](Self::uniform) give.
    #[inline(always)]
    pub fn fill(&mut self, mut out: &mut [f64]) {
        while !out.is_empty() {
            let pairs = self.words[self.used..].as_chunks::<2>().0;
            let count = pairs.len().min(out.len());
            for (value, &[high, low]) in out.iter_mut().zip(pairs) {
                *value = double(temper(high), temper(low));
            }
            self.used += 2 * count;
            out = &mut out[count..];
            // This draw crosses into the next block of words.
            if let Some(value) = out.split_off_first_mut() {
                *value = self.uniform();
            }
        }
    }

    /// Discards `count` doubles.
    pub fn skip(&mut self, count: usize) {
        self.used += 2 * count;
        while self.used > WORDS {
            self.twist();
            self.used -= WORDS;
        }
    }

    #[inline]
    fn word(&mut self) -> u32 {
        if self.used >= WORDS {
            self.twist();
            self.used = 0;
        }
        self.used += 1;
        temper(self.words[self.used - 1])
    }

    /// Loops without a remainder, so that the compiler vectorises them.
    #[inline(never)]
    fn twist(&mut self) {
        let mix = |this: u32, next: u32, far: u32| {
            let joined = (this & 0x8000_0000) | (next & 0x7fff_ffff);
            far ^ (joined >> 1) ^ ((next & 1).wrapping_neg() & 0x9908_b0df)
        };
        let words = &mut self.words;
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for i in 0..WORDS - LAG {
                    words[i] = mix(words[i], words[i + 1], words[i + LAG]);
                }
                for i in WORDS - LAG..WORDS - 1 {
                    words[i] = mix(words[i], words[i + 1], words[i + LAG - WORDS]);
                }
            },
        );
        words[WORDS - 1] = mix(words[WORDS - 1], words[0], words[LAG - 1]);
    }
}

#[inline]
fn temper(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c_5680;
    word ^= (word << 15) & 0xefc6_0000;
    word ^ (word >> 18)
}

#[inline]
fn double(high: u32, low: u32) -> f64 {
    (f64::from((high >> 5) as i32) * (1u64 << 26) as f64 + f64::from((low >> 6) as i32)) / (1u64 << 53) as f64
}

#[derive(Serialize, Deserialize)]
struct Stored {
    words: Vec<u32>,
    used: usize,
}

impl From<Random> for Stored {
    fn from(random: Random) -> Self {
        Self { words: random.words.to_vec(), used: random.used }
    }
}

impl TryFrom<Stored> for Random {
    type Error = &'static str;

    fn try_from(Stored { words, used }: Stored) -> Result<Self, Self::Error> {
        match words.try_into() {
            Ok(words) if used <= WORDS => Ok(Self { words, used }),
            _ => Err("the random generator's state has the wrong size"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_ten_thousandth_word_is_the_one_in_the_cpp_standard() {
        let mut random = Random::new(5489);
        assert_eq!((0..10_000).map(|_| random.word()).last(), Some(4_123_659_995));
    }

    #[test]
    fn episode_seeds_are_cpython_s_even_past_its_modulus() {
        let seeds = [episode_seed(0, 1), episode_seed((1 << 61) - 1, 2), episode_seed(u64::MAX, 1 << 63)];
        assert_eq!(seeds, [1_256_191_933, 744_553_801, 82_171_699]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn filling_and_skipping_agree_with_single_draws(seed: u32, words in 0..700usize, count in 0..1000usize) {
            let mut single = Random::new(seed);
            for _ in 0..words {
                single.word();
            }
            let mut filling = single.clone();
            let mut skipping = single.clone();
            let mut filled = vec![0.0; count];
            filling.fill(&mut filled);
            skipping.skip(count);
            prop_assert_eq!(filled, (0..count).map(|_| single.uniform()).collect::<Vec<_>>());
            prop_assert_eq!(&filling, &single);
            prop_assert_eq!(&skipping, &single);
        }
    }
}
