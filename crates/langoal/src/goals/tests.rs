use lang_guide::{TextEncoder, Vocabulary};

use super::*;
use crate::task::{Outcome, Spec, TimeStep};
use crate::{Observation, Result, Space};

const CHOP: u16 = 0;
const MINE: u16 = 1;
const NOTHING: u16 = 6;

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

const RULES: GoalRules = GoalRules {
    free_text: false,
    caption_threshold: 0.6,
    interval: 4,
    shared_clock: false,
    ends_when_reached: false,
    span: 1,
    threshold: 0.6,
    payouts: 1,
    repeat_share: 0.0,
};

/// One row, at the start of its episode.
struct Row {
    tracker: GoalTracker,
    vocabulary: Vocabulary,
}

impl Row {
    fn new(rules: GoalRules) -> Result<Self> {
        let mut spec = Spec::new(Space::new(), 1);
        spec.deeds = vec!["chop".into(), "mine".into()];
        let mut tracker = GoalTracker::new(&spec, rules, 1);
        tracker.advance(&[Some(TimeStep::new(Observation::new(), None))], None, None)?;
        Ok(Self { tracker, vocabulary: Vocabulary::new(&spec.captions(), &Plane, true)? })
    }

    fn step(&mut self, deed: Option<u16>, moved: [i32; 2]) -> Tracked {
        let outcome = Outcome { deeds: deed.map(usize::from).into_iter().collect(), moved, ..Outcome::default() };
        let steps = [Some(TimeStep::new(Observation::new(), Some(outcome)))];
        self.tracker.advance(&steps, None, Some(&self.vocabulary)).expect("a sound step")[0]
    }

    fn percent_rewarded(&mut self, deed: Option<u16>) -> f32 {
        (100.0 * self.step(deed, [0, 0]).reward).round()
    }
}

#[test]
fn a_caption_is_the_rarest_deed_of_its_span_and_then_the_net_movement() -> Result<()> {
    let mut row = Row::new(GoalRules { span: 2, ..RULES })?;
    row.step(Some(CHOP), [0, 0]);
    row.step(Some(CHOP), [0, 0]);
    let steps = [(Some(MINE), [1, 0]), (Some(CHOP), [0, 0]), (None, [-1, 0]), (None, [1, 0]), (None, [0, -2])];
    assert_eq!(steps.map(|(deed, moved)| row.step(deed, moved).caption), [MINE, MINE, CHOP, NOTHING, 4]);
    Ok(())
}

#[test]
fn the_best_goal_above_the_threshold_pays_its_cosine_once_and_then_its_repeat_share() -> Result<()> {
    let deeds = [None, Some(MINE), Some(MINE), Some(CHOP)];
    let cases = [
        (RULES, [0.0, 100.0, 64.0, 0.0]),
        (GoalRules { repeat_share: 0.25, ..RULES }, [0.0, 100.0, 64.0, 20.0]),
        (GoalRules { payouts: 0, ..RULES }, [0.0, 100.0, 100.0, 80.0]),
    ];
    for (rules, expected) in cases {
        let mut row = Row::new(rules)?;
        let fell = row.vocabulary.intern("fell", &Plane)?;
        row.tracker.set_goals(0, vec![fell, MINE]);
        assert_eq!(deeds.map(|deed| row.percent_rewarded(deed)), expected);
        row.tracker.set_goals(0, vec![NOTHING]);
        assert_eq!(row.percent_rewarded(None), 0.0);
    }
    Ok(())
}

#[test]
fn a_sure_imagined_caption_pays_what_the_real_one_does() -> Result<()> {
    let rules = GoalRules { repeat_share: 0.25, ..RULES };
    let mut row = Row::new(rules)?;
    row.tracker.set_goals(0, vec![MINE]);
    row.step(Some(MINE), [0, 0]);
    let mut expected = crate::method::ExpectedGuidance::new(row.tracker.exhausted(0), 7);
    let mut total = 0.0;
    for (goal, deed) in [(MINE, Some(MINE)), (CHOP, None), (CHOP, Some(MINE)), (CHOP, Some(CHOP)), (NOTHING, None)] {
        row.tracker.set_goals(0, vec![goal]);
        let real = row.step(deed, [0, 0]);
        let cosines: Vec<f32> = (0..7).map(|caption| row.vocabulary.likeness(goal, caption)).collect();
        let outcomes = (0..7).map(|caption| (f32::from(caption == real.caption), cosines[usize::from(caption)]));
        assert!((expected.reward(&rules, &cosines, outcomes) - real.reward).abs() < 1e-6, "{goal} {deed:?}");
        total += real.reward;
    }
    assert!((total - 1.3).abs() < 1e-5);
    Ok(())
}

/// The same steps must score the same whether goals end early or not.
#[test]
fn a_goal_that_ends_early_is_renewed_at_once_and_counted_on_the_plain_clock() -> Result<()> {
    let deeds = [Some(CHOP), Some(CHOP), Some(CHOP), None, None, None, None, None];
    let cases = [(RULES, "...r...r"), (GoalRules { ends_when_reached: true, ..RULES }, "rrr...r.")];
    for (rules, expected) in cases {
        let mut row = Row::new(rules)?;
        row.tracker.set_goals(0, vec![CHOP]);
        let renewals = deeds.map(|deed| {
            row.step(deed, [0, 0]);
            if row.tracker.renews(0) { 'r' } else { '.' }
        });
        assert_eq!(String::from_iter(renewals), expected);
        assert_eq!(row.tracker.reached_share(), Some(0.5));
    }
    Ok(())
}

#[test]
fn a_reached_goal_is_paid_before_it_is_replaced_at_any_step_of_a_span() -> Result<()> {
    for wait in 0..8 {
        let mut row = Row::new(GoalRules { ends_when_reached: true, span: 2, ..RULES })?;
        (0..wait / 4).for_each(|_| _ = row.step(None, [0, 0]));
        row.tracker.set_goals(0, vec![CHOP]);
        let mut paid = Vec::new();
        while paid.is_empty() || !row.tracker.renews(0) {
            paid.push(row.percent_rewarded((paid.len() == wait % 4).then_some(CHOP)));
        }
        assert_eq!(paid, if wait % 4 < 2 { &[0.0, 100.0][..] } else { &[0.0, 0.0, 0.0, 100.0] });
    }
    Ok(())
}
