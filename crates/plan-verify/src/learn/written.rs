//! Learned rules as a domain.

use std::collections::BTreeSet;

use super::situation::{Condition, LEVELS, has, members, set_of};
use super::{Evidence, LearnedRules, Rule, RuleBelief};
use crate::{Domain, DomainBuilder, Error, Goal, Recipe};

impl RuleBelief {
    /// The items whose highest count is known to be their limit.
    fn limited(&self) -> u64 {
        let methods = self.goals.iter().filter_map(|goal| goal.method());
        set_of(methods.flat_map(|method| method.limited(&self.world))) | self.world.drifting()
    }

    pub(super) fn goal(&self, name: &str, rule: Option<&Rule>, limited: u64) -> Goal {
        let mut goal = Goal::new(name);
        let Some(rule) = rule else { return goal.recipe(Recipe::new().near(LearnedRules::UNKNOWN)) };
        let items = &self.world.items;
        let things = &self.world.things;
        let recipe = &mut goal.recipe;
        recipe.uses.extend(rule.uses.iter().map(|&(item, count)| (items[item].name.clone(), count)));
        recipe.gives.extend(rule.gives.iter().map(|&(item, count)| (items[item].name.clone(), count)));
        recipe.builds.extend(members(rule.builds).map(|thing| things[thing].name.clone()));
        for condition in &rule.conditions {
            match *condition {
                Condition::Holds(item, level) => {
                    let most = if has(limited, item) { items[item].highest } else { u32::MAX };
                    recipe.tools.insert(items[item].name.clone(), LEVELS[level].min(most));
                }
                Condition::Short(item) => _ = recipe.below.insert(items[item].name.clone(), items[item].highest),
                Condition::Near(thing) | Condition::Within(thing) => _ = recipe.near.insert(things[thing].name.clone()),
                Condition::Faces(set) if set.count_ones() == 1 => {
                    recipe.near.extend(members(set).map(|thing| things[thing].name.clone()));
                }
                Condition::Faces(set) => {
                    goal.alternatives.extend(members(set).map(|thing| Recipe::new().near(&things[thing].name)));
                }
                Condition::After(earlier) => goal.after.push(self.goals[earlier].name.clone()),
            }
        }
        goal
    }

    /// Adds the limits, the vitals, and what the world supplies without the goals that give or build it.
    fn with_supplies(&self, mut builder: DomainBuilder, rules: &[Option<Rule>], limited: u64) -> DomainBuilder {
        let solved = || rules.iter().enumerate().filter_map(|(goal, rule)| Some((goal, rule.as_ref()?)));
        for (place, item) in self.world.items.iter().enumerate() {
            let sources: Vec<_> =
                solved().filter(|(_, rule)| rule.gives.iter().any(|(own, _)| *own == place)).collect();
            if has(limited, place) {
                builder = builder.limit(&item.name, item.highest);
            }
            if sources.is_empty() {
                continue;
            }
            if item.drifts() {
                // A slow goal leaves the agent helpless for a while, so it is put off for longer.
                let thirds = if sources.iter().all(|(_, rule)| rule.is_slow) { 1 } else { 2 };
                builder = builder.vital(&item.name, item.highest / 3 * thirds);
            }
            if !sources.iter().any(|(goal, _)| has(item.only_after, *goal)) {
                builder = builder.natural([&item.name]);
            }
        }
        let built = solved().fold(0, |built, (_, rule)| built | rule.builds);
        builder.natural(members(built & !self.stations).map(|thing| &self.world.things[thing].name))
    }

    /// The domain of `rules`, which hold one for each goal, and their actions.
    pub(super) fn written(&self, rules: &[Option<Rule>]) -> Result<LearnedRules, Error> {
        let world = &self.world;
        world.require_all_names()?;
        let limited = self.limited();
        let mut things: BTreeSet<&str> = world.things.iter().map(|thing| thing.name.as_str()).collect();
        things.extend(rules.iter().any(Option::is_none).then_some(LearnedRules::UNKNOWN));
        let goals = self.goals.iter().zip(rules).map(|(goal, rule)| self.goal(&goal.name, rule.as_ref(), limited));
        let goals: Vec<Goal> = goals.collect();
        // An agent goes to a well when it is already in harm's way, and would stay there to fight it.
        let is_vital = |item: &String| world.items.iter().any(|own| own.name == *item && own.drifts());
        let restores = |thing: &str| {
            goals.iter().any(|goal| goal.recipe.near.contains(thing) && goal.recipe.gives.keys().any(is_vital))
        };
        let builder = Domain::builder(&self.name)
            .items(world.items.iter().map(|item| &item.name))
            .stations(things)
            .threats(world.threats().filter(|thing| !restores(thing)));
        let builder = goals.into_iter().fold(builder, |builder, goal| builder.goal(goal));
        let action =
            |(goal, rule): (&Evidence, &Option<Rule>)| rule.as_ref().map(|rule| rule.action).or(goal.named_action);
        let domain = self.with_supplies(builder, rules, limited).build()?;
        Ok(LearnedRules { domain, actions: self.goals.iter().zip(rules).map(action).collect(), guesses: Vec::new() })
    }
}

impl Domain {
    /// This domain's rules with the synonyms of `other`, for the goals that both have.
    pub fn with_words_of(&self, other: &Self) -> Result<Self, Error> {
        let mut spec = self.spec.clone();
        spec.items.extend(other.items.difference(&self.items).cloned());
        spec.stations.extend(other.stations.difference(&self.stations).cloned());
        spec.ignore.clone_from(&other.spec.ignore);
        spec.verbs.clone_from(&other.spec.verbs);
        spec.nouns.clone_from(&other.spec.nouns);
        for goal in &mut spec.goals {
            let Some(worded) = other.goal(&goal.name) else { continue };
            goal.verbs.clone_from(&worded.verbs);
            goal.nouns.clone_from(&worded.nouns);
            goal.synonyms.clone_from(&worded.synonyms);
            goal.context.clone_from(&worded.context);
        }
        spec.build()
    }
}
