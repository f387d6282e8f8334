//! The user's orders: reading them, and the way to each.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use lang_guide::TextEncoder;
use plan_verify::Step;

use super::Player;
use crate::guide::{GuideError, Wish, WishReader, goal_asked_for};
use crate::knowledge::Goal;
use crate::task::TimeStep;
use crate::{Error, Result, Scene};

/// A language model for orders, with the encoder that helps it. Clones share both.
pub(crate) type SharedReader = Arc<(Mutex<WishReader>, Option<Arc<dyn TextEncoder>>)>;

/// The orders of one episode. The first is in force.
#[derive(Clone, Default)]
pub(super) struct Orders {
    queue: VecDeque<Goal>,
    /// The order in force stays so when it has been reached.
    stands: bool,
}

impl Player {
    /// Lets a language model read the orders and missions that the word rules cannot. Without one, the guide's does.
    pub fn with_reader(mut self, reader: WishReader, encoder: Option<Arc<dyn TextEncoder>>) -> Self {
        self.reader = Some(Arc::new((Mutex::new(reader), encoder)));
        self
    }

    /// Orders `row` to pursue `goal` in place of the guide's, until [`release`](Self::release) or the episode's end.
    /// The order is read as by [`Actor::follow`](crate::Actor::follow).
    pub fn follow(&mut self, row: usize, goal: &str) -> Result<()> {
        self.require_row(row)?;
        let goal = self.read_order(goal, None)?;
        self.give_standing_order(row, goal);
        Ok(())
    }

    /// The order in force in `row`, with the count that is left of it.
    pub fn order(&self, row: usize) -> Option<&Goal> {
        self.orders.get(row)?.queue.front()
    }

    /// Lifts the order in `row`, so that the guide sets the next goal.
    pub fn release(&mut self, row: usize) {
        if let Some(orders) = self.orders.get_mut(row) {
            *orders = Orders::default();
        }
    }

    /// The goal that `order` asks for. A text that is new to the agent is embedded by `encoder`, or else the guide's.
    pub(crate) fn read_order(&mut self, order: &str, encoder: Option<&dyn TextEncoder>) -> Result<Goal> {
        let kind = self.agent.config.agent;
        Error::require(kind.is_guided(), || format!("the {kind} agent follows no goals"))?;
        if self.agent.runs_errands() {
            let is_read = !self.read_mission(order)?.is_empty();
            Error::require(is_read, || {
                format!("the order {order:.80?} is refused: it names no verb and thing of the task")
            })?;
            return self.agent.knowledge.mission(order);
        }
        let granted = match self.agent.knowledge.reader_of(order).filter(|rules| rules.recognise(order).is_err()) {
            Some(rules) => goal_asked_for(&rules, order, |wish| self.read_wish(wish))?.ok(),
            None => None,
        };
        let encoder = encoder.or(self.guide.as_ref().and_then(|guide| guide.encoder.as_deref()));
        self.agent.knowledge.order(granted.as_deref().unwrap_or(order), encoder)
    }

    /// The encoder of the reader, or else of the guide.
    pub(super) fn encoder(&self) -> Option<&dyn TextEncoder> {
        let of_reader = self.reader.as_ref().map(|reader| reader.1.as_deref());
        of_reader.unwrap_or_else(|| self.guide.as_ref()?.encoder.as_deref())
    }

    /// What the language model makes of `wish`, if there is one.
    pub(super) fn read_wish(&self, wish: Wish) -> Result<Option<usize>, GuideError> {
        let wish = wish.with_encoder(self.encoder());
        match (&self.reader, &self.guide) {
            (Some(reader), _) => reader.0.lock().unwrap_or_else(PoisonError::into_inner).read(wish),
            (None, Some(guide)) => guide.lock().read(wish),
            (None, None) => Ok(None),
        }
    }

    pub(crate) fn give_standing_order(&mut self, row: usize, goal: Goal) {
        self.give_orders(row, vec![goal]);
        self.orders[row].stands = true;
    }

    /// Has `row` pursue each of `goals` until it is reached, and then go back to the guide.
    pub(crate) fn give_orders(&mut self, row: usize, goals: Vec<Goal>) {
        self.orders[row] = Orders { queue: goals.into(), stands: false };
        self.enforce_order(row, None);
    }

    /// Sets the goal of `row` to the first step on the verifier's route to its order, or else to the order itself.
    pub(super) fn enforce_order(&mut self, row: usize, scene: Option<&Scene>) {
        let Some(order) = self.order(row).filter(|_| !self.agent.runs_errands()) else { return };
        let id = self.first_step(row, order, scene).map_or(order.id, |deed| deed as u16);
        if self.goals.goals(row) != [id] {
            self.goals.set_goals(row, vec![id]);
        }
    }

    /// The deed that must come before `order` can be done, if any must.
    fn first_step(&self, row: usize, order: &Goal, scene: Option<&Scene>) -> Option<usize> {
        let own = || self.agent.can_play_alone().then(|| self.own_scene(row));
        let mut scene = scene.filter(|_| !self.reads_own_scenes).cloned().or_else(own)?;
        self.ground_scene(row, &mut scene);
        let knowledge = &self.agent.knowledge;
        let steps = knowledge.domain()?.steps_to(&self.agent.spec.deeds[order.deed?], &scene.state()).ok()?;
        let first = steps.iter().find_map(|step| if let Step::Achieve { goal } = step { Some(goal) } else { None })?;
        knowledge.deed(first).filter(|&deed| Some(deed) != order.deed)
    }

    /// Counts the order in `row` as done.
    pub(super) fn finish_order(&mut self, row: usize) {
        let Orders { queue, stands } = &mut self.orders[row];
        queue.front_mut().into_iter().for_each(|order| order.count = 0);
        if !*stands {
            queue.pop_front();
        }
    }

    /// Counts the latest step towards the order in `row`, and goes on to the next if it is reached.
    pub(super) fn advance_orders(&mut self, row: usize, step: &TimeStep) {
        if step.outcome.is_none() {
            return self.release(row);
        }
        let Orders { queue, stands } = &mut self.orders[row];
        let Some(goal) = queue.front_mut() else { return };
        goal.advance(self.tracked[row].deeds);
        if goal.is_reached() && !*stands {
            queue.pop_front();
            self.enforce_order(row, step.scene.as_ref());
        }
    }
}
