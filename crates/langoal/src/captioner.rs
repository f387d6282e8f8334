//! Naming what happened (LanGoal's Appendix C), and paying for it (r_LLM).

use std::collections::VecDeque;

use hier_policy::maths::guidance_reward;
use serde::{Deserialize, Serialize};

use crate::LanguageConfig;
use crate::vocabulary::{TextId, Vocabulary};

/// What one or more steps brought about.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Happened {
    /// A bit for each deed.
    pub deeds: u64,
    pub moved: [i32; 2],
}

impl Happened {
    fn and(self, later: Self) -> Self {
        let moved = [0, 1].map(|axis| self.moved[axis].saturating_add(later.moved[axis]));
        Self { deeds: self.deeds | later.deeds, moved }
    }
}

/// The set bits of `mask`.
pub(crate) fn members(mask: u64) -> impl Iterator<Item = usize> {
    (0..64 - mask.leading_zeros() as usize).filter(move |bit| mask >> bit & 1 == 1)
}

/// How often each deed has been done in the run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Captioner {
    counts: Vec<u64>,
}

impl Captioner {
    pub fn new(deeds: usize) -> Self {
        Self { counts: vec![0; deeds] }
    }

    pub fn count(&mut self, happened: Happened) {
        members(happened.deeds).for_each(|deed| self.counts[deed] += 1);
    }

    /// The rarest deed, else the net movement, else "no operation".
    pub fn caption(&self, happened: Happened) -> TextId {
        let other = match happened.moved {
            [0, 0] => 4,
            [x, y] if x.unsigned_abs() >= y.unsigned_abs() => usize::from(x > 0),
            [_, y] => 2 + usize::from(y > 0),
        };
        members(happened.deeds).min_by_key(|&deed| self.counts[deed]).unwrap_or(self.counts.len() + other) as TextId
    }
}

/// One episode's progress towards the guide's goals.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pursuit {
    pub goals: Vec<TextId>,
    /// The steps since the goals were set, and what they brought about.
    pub age: usize,
    since: Happened,
    /// The steps that a caption covers.
    recent: VecDeque<Happened>,
    /// The class of each goal that has paid in this episode, once for each payment.
    paid: Vec<TextId>,
}

impl Pursuit {
    pub fn set_goals(&mut self, goals: Vec<TextId>) {
        (self.goals, self.age, self.since) = (goals, 0, Happened::default());
    }

    /// Adds a step, and returns what the last `span` steps brought about.
    pub fn advance(&mut self, happened: Happened, span: usize) -> Happened {
        (self.age, self.since) = (self.age + 1, self.since.and(happened));
        self.recent.push_back(happened);
        self.recent.drain(..self.recent.len().saturating_sub(span));
        self.recent.iter().fold(Happened::default(), |all, step| all.and(*step))
    }

    /// A bit for each caption whose goals pay no more in this episode.
    pub fn spent(&self, payouts: usize) -> u128 {
        let is_spent =
            |class: &&TextId| payouts > 0 && self.paid.iter().filter(|other| other == class).count() >= payouts;
        self.paid.iter().filter(is_spent).fold(0, |mask, class| mask | 1 << class)
    }

    /// The best cosine above the threshold between `caption` and a goal that still pays.
    pub fn pay(&mut self, caption: TextId, words: &Vocabulary, config: &LanguageConfig) -> f32 {
        let offers =
            self.goals.iter().map(|&goal| (guidance_reward(words.likeness(goal, caption), config.threshold), goal));
        let offers = offers.filter(|(reward, _)| *reward > 0.0).map(|(reward, goal)| (reward, words.class(goal)));
        let open =
            offers.filter(|&(_, class)| class != words.nothing() && self.spent(config.payouts) >> class & 1 == 0);
        let Some((reward, class)) = open.max_by(|a, b| a.0.total_cmp(&b.0)) else { return 0.0 };
        self.paid.extend((config.payouts > 0).then_some(class));
        reward
    }

    /// Whether one of the goals itself has happened since they were set.
    pub fn reached(&self, words: &Vocabulary) -> bool {
        self.goals.iter().any(|&goal| members(self.since.deeds).any(|deed| deed == usize::from(words.class(goal))))
    }

    /// The best cosine between a goal and the caption of the steps since the goals were set.
    pub fn closeness(&self, captioner: &Captioner, words: &Vocabulary) -> f32 {
        let caption = captioner.caption(self.since);
        self.goals.iter().map(|&goal| words.likeness(goal, caption)).fold(0.0, f32::max)
    }
}

#[cfg(test)]
mod tests {
    use lang_guide::TextEncoder;

    use super::*;

    /// "chop" and "mine" have the cosine 0.8, "fell" is nearest to "chop", and all else is unlike them.
    struct Plane;

    impl TextEncoder for Plane {
        fn dim(&self) -> usize {
            4
        }

        fn encode(&self, texts: &[&str]) -> lang_guide::Result<Vec<Vec<f32>>> {
            let vector = |text: &&str| match *text {
                "chop" => vec![1.0, 0.0, 0.0, 0.0],
                "mine" => vec![0.8, 0.6, 0.0, 0.0],
                "fell" => vec![0.8, 0.0, 0.0, 0.6],
                _ => vec![0.0, 0.0, 1.0, 0.0],
            };
            Ok(texts.iter().map(vector).collect())
        }
    }

    #[test]
    fn a_caption_is_the_rarest_deed_then_the_net_movement() {
        let mut captioner = Captioner::new(2);
        captioner.count(Happened { deeds: 0b01, moved: [0, 0] });
        let mut pursuit = Pursuit::default();
        let mut step = |deeds, moved| captioner.caption(pursuit.advance(Happened { deeds, moved }, 2));
        let captions = [step(0b10, [1, 0]), step(0b01, [0, 0]), step(0, [-1, 0]), step(0, [1, 0]), step(0, [0, -2])];
        assert_eq!(captions, [1, 1, 0, 6, 4]);
    }

    #[test]
    fn the_best_goal_above_the_threshold_pays_its_cosine_once() -> crate::Result<()> {
        let mut words = Vocabulary::new(&["chop".into(), "mine".into()], &Plane, true)?;
        let (fell, mut config, mut pursuit) =
            (words.intern("fell", &Plane)?, LanguageConfig::default(), Pursuit::default());
        assert_eq!((words.width(), words.class(fell)), (3, 0));
        (config.payouts, config.threshold) = (1, 0.6);
        pursuit.set_goals(vec![fell, 1]);
        let paid = [6, 1, 1, 0].map(|caption| (pursuit.pay(caption, &words, &config) * 100.0).round());
        assert_eq!(paid, [0.0, 100.0, 64.0, 0.0]);
        config.payouts = 0;
        assert!((pursuit.pay(0, &words, &config) - 0.8).abs() < 1e-6);
        pursuit.set_goals(vec![words.nothing()]);
        assert_eq!(pursuit.pay(words.nothing(), &words, &config), 0.0);
        Ok(())
    }
}
