//! What each frame of a watched episode shows, and where.

use embedded_graphics::mono_font::MonoFont;
use embedded_graphics::mono_font::iso_8859_1::{FONT_6X10, FONT_7X13, FONT_9X15_BOLD};
use langoal::{Checkpoint, Moment, Observation, Rendering, figure};

use super::canvas::{BACKGROUND, Canvas, Colour};
use super::painter::{Painter, SIDE, framed};
use crate::failure::Failure;
use crate::output::printable;

const GAP: usize = 8;
/// The least widths that leave room for the text.
const LEAST_COLUMN: usize = 148;
const LEAST_WIDTH: usize = 320;
/// The most lines of the goals, which a language model may write at any length.
const GOAL_LINES: usize = 3;

#[derive(Clone, Copy)]
struct Style(&'static MonoFont<'static>, Colour);

const GOAL: Style = Style(&FONT_9X15_BOLD, [255, 214, 102]);
const LABEL: Style = Style(&FONT_7X13, [226, 230, 236]);
const SMALL: Style = Style(&FONT_6X10, [150, 160, 175]);

impl Style {
    fn height(self) -> usize {
        self.0.character_size.height as usize + 2
    }

    /// The lines of `text` in a width of so many points.
    fn lines(self, text: &str, width: usize, most: usize) -> Vec<String> {
        wrap(&printable(text), width / self.0.character_size.width as usize, most)
    }

    fn draw(self, canvas: &mut Canvas, [x, y]: [usize; 2], lines: &[String]) {
        for (row, line) in lines.iter().enumerate() {
            canvas.text([x, y + row * self.height()], line, self.0, self.1);
        }
    }
}

/// From the top: the guide's goal, the labelled pictures side by side, how the episode stands, and the run's setting.
pub struct Storyboard<'a> {
    moments: &'a [Moment],
    painter: Painter,
    /// The pixels of a picture's side, and of a point's.
    side: usize,
    zoom: usize,
    /// The points of a picture's column, and of a line of text.
    column: usize,
    width: usize,
    goal_lines: usize,
    setting: Vec<String>,
}

enum Panel<'a> {
    Rendered(&'a Rendering),
    Observed(&'a Observation),
}

/// The pictures of a moment with their labels. An agent without a world model or a manager has fewer.
fn panels(moment: &Moment) -> impl Iterator<Item = (String, Panel<'_>)> {
    let predicted = match moment.blind {
        0 => "reconstructed".into(),
        steps => format!("predicted, {steps} ahead"),
    };
    // Beside the environment's own picture, the observation is only there to compare the model's with.
    let shows_observation = moment.rendering.is_none() || moment.predicted.is_some();
    let observed = if moment.rendering.is_some() { "observed" } else { "what happened" };
    let all = [
        ("what happened".into(), moment.rendering.as_ref().map(Panel::Rendered)),
        (observed.into(), shows_observation.then_some(Panel::Observed(&moment.observation))),
        (predicted, moment.predicted.as_ref().map(Panel::Observed)),
        ("the manager's goal".into(), moment.manager_goal.as_ref().map(Panel::Observed)),
    ];
    all.into_iter().filter_map(|(label, panel)| Some((label, panel?)))
}

fn goals(moment: &Moment) -> String {
    match &moment.goals[..] {
        [] => "goal: none".into(),
        [goal] => format!("goal: {goal}"),
        goals => format!("goals: {}", goals.join(", ")),
    }
}

impl<'a> Storyboard<'a> {
    pub fn new(checkpoint: &Checkpoint, moments: &'a [Moment], scale: usize) -> Result<Self, Failure> {
        let config = checkpoint.agent().config();
        let painter = Painter::new(checkpoint.agent(), moments)?;
        let side = SIDE * scale;
        let zoom = (scale / 3).max(1);
        let column = (side / zoom).max(LEAST_COLUMN);
        let columns = moments.iter().map(|moment| panels(moment).count()).max().unwrap_or(1);
        let width = (columns * (column + GAP) - GAP).max(LEAST_WIDTH);
        let guided = moments.iter().filter(|_| config.agent.is_guided());
        let goal_lines = guided.map(|moment| GOAL.lines(&goals(moment), width, GOAL_LINES).len()).max().unwrap_or(0);
        let setting = format!("{}, trained for {} steps", checkpoint.agent().describe(), checkpoint.step());
        Ok(Self { moments, painter, side, zoom, column, width, goal_lines, setting: SMALL.lines(&setting, width, 6) })
    }

    /// The tops of the labels, the pictures, the standing and the setting, and the frame's height.
    fn rows(&self) -> [usize; 5] {
        let labels = GAP + self.goal_lines * (GOAL.height() + 2);
        let pictures = labels + LABEL.height();
        let standing = pictures + self.side / self.zoom + GAP / 2;
        let setting = standing + LABEL.height() + 2;
        [labels, pictures, standing, setting, setting + self.setting.len() * SMALL.height() + GAP / 2]
    }

    fn points(&self) -> [usize; 2] {
        [self.width + 2 * GAP, self.rows()[4]]
    }

    /// The pixels of a frame.
    pub fn size(&self) -> [u16; 2] {
        self.points().map(|points| (points * self.zoom) as u16)
    }

    pub fn frame(&self, step: usize) -> Result<Canvas, Failure> {
        let moment = &self.moments[step];
        let mut canvas = Canvas::new(self.points(), self.zoom, BACKGROUND);
        let [labels, pictures, standing, setting, _] = self.rows();
        GOAL.draw(&mut canvas, [GAP, GAP], &GOAL.lines(&goals(moment), self.width, self.goal_lines));
        for (place, (label, panel)) in panels(moment).enumerate() {
            let left = GAP + place * (self.column + GAP);
            let picture = match panel {
                Panel::Rendered(rendering) => framed(rendering, self.side)?,
                Panel::Observed(observation) => self.painter.paint(observation, self.side)?,
            };
            LABEL.draw(&mut canvas, [left, labels], &[label]);
            canvas.picture([left, pictures], &picture, self.side / picture.width);
        }
        let last_deed = self.moments[..=step].iter().rev().find_map(|moment| moment.deeds.last());
        let last_deed = last_deed.map(|deed| format!(", did: {}", deed.replace('_', " "))).unwrap_or_default();
        let text = format!("step {step}, reward {}{last_deed}", figure(moment.reward, 1));
        LABEL.draw(&mut canvas, [GAP, standing], &LABEL.lines(&text, self.width, 1));
        SMALL.draw(&mut canvas, [GAP, setting], &self.setting);
        Ok(canvas)
    }
}

/// At most `most` lines of at most `columns` characters, broken at spaces. Dots show that the rest was left out.
fn wrap(text: &str, columns: usize, most: usize) -> Vec<String> {
    let all: Vec<char> = text.chars().collect();
    let mut lines = Vec::new();
    let mut rest = &all[..];
    while !rest.is_empty() && lines.len() < most {
        let (line, next) = if rest.len() <= columns {
            (rest.iter().collect(), rest.len())
        } else if lines.len() + 1 == most {
            (rest[..columns - 3].iter().chain(&['.'; 3]).collect(), rest.len())
        } else {
            let space = rest[..=columns].iter().rposition(|&c| c == ' ');
            (rest[..space.unwrap_or(columns)].iter().collect(), space.map_or(columns, |space| space + 1))
        };
        lines.push(line);
        rest = &rest[next..];
    }
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_break_at_spaces_and_the_last_is_cut_short() {
        assert_eq!(wrap("collect wood, place table, eat cow", 13, 2), ["collect wood,", "place tabl..."]);
    }

    proptest! {
        #[test]
        fn any_text_fits_and_keeps_its_letters(text in "[aé木 ]{0,60}", columns in 4..20usize, most in 0..4usize) {
            let lines = wrap(&text, columns, most);
            prop_assert!(lines.len() <= most && lines.iter().all(|line| line.chars().count() <= columns));
            prop_assert_eq!(wrap(&text, columns, usize::MAX).concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
