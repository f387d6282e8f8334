//! Draws the game in a terminal: as pixels where there is room, and otherwise as letters.

use std::io::{self, Write};

use crafter_env::{Achievement, Cell, Direction, Game, Item, Renderer, Textures};
use crossterm::style::{Color, Print, ResetColor, SetBackgroundColor, SetForegroundColor};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue};

/// Columns of the text beside the picture, with its margin.
const PANEL: usize = 37;
/// Pixels of a tile, the best first.
const TILES: [usize; 2] = [16, 7];

const KEYS: [&str; 8] = [
    "arrows or wasd  move     . wait",
    "space  collect, drink, eat, hit",
    "tab    sleep",
    "place  r stone    t table",
    "       f furnace  p plant",
    "make   1 2 3 pickaxe  4 5 6 sword",
    "       (wood, stone, iron)",
    "n new world   q quit",
];

/// One character on the screen.
#[derive(Clone, Copy)]
struct Glyph {
    symbol: char,
    ink: [u8; 3],
    paper: [u8; 3],
}

/// The terminal in raw mode. Dropping it puts the terminal back as it was.
pub struct Screen {
    renderers: Vec<Renderer>,
    true_colour: bool,
}

impl Screen {
    pub fn open(textures: &Textures, letters: bool) -> io::Result<Self> {
        let config = crafter_env::Config::default();
        let colourless = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let tiles = TILES.into_iter().filter(|_| !letters && !colourless);
        let renderers = tiles.map(|tile| Renderer::with_size(&config, textures, config.view.map(|side| side * tile)));
        let screen = Self {
            renderers: renderers.collect::<Result<_, _>>().map_err(io::Error::other)?,
            true_colour: std::env::var("COLORTERM").is_ok_and(|value| value == "truecolor" || value == "24bit"),
        };
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide)?;
        Ok(screen)
    }

    pub fn show(&mut self, game: &Game, news: &str) -> io::Result<()> {
        let (columns, rows) = terminal::size()?;
        let fits = |renderer: &&Renderer| {
            let [width, height] = renderer.size();
            width + PANEL <= columns.into() && height.div_ceil(2) <= rows.into()
        };
        let picture = match self.renderers.iter().find(fits) {
            Some(renderer) => pixels(game, renderer)?,
            None => letters(game),
        };
        let panel = panel(game, news);
        let width = picture[0].len();
        // One write for the whole screen, which would otherwise flicker.
        let mut out = Vec::new();
        for row in 0..rows {
            queue!(out, cursor::MoveTo(0, row))?;
            match picture.get(usize::from(row)) {
                Some(glyphs) => self.paint(&mut out, glyphs)?,
                None => queue!(out, Print(" ".repeat(width)))?,
            }
            let text = panel.get(usize::from(row)).map_or("", String::as_str);
            if let Some(room) = usize::from(columns).checked_sub(width + 2) {
                queue!(out, Clear(ClearType::UntilNewLine), Print(format!("  {text:.room$}")))?;
            }
        }
        let mut stdout = io::stdout().lock();
        stdout.write_all(&out).and_then(|()| stdout.flush())
    }

    fn paint(&self, out: &mut Vec<u8>, glyphs: &[Glyph]) -> io::Result<()> {
        for run in glyphs.chunk_by(|a, b| (a.ink, a.paper) == (b.ink, b.paper)) {
            let ink = self.colour(run[0].ink);
            let paper = self.colour(run[0].paper);
            let text: String = run.iter().map(|glyph| glyph.symbol).collect();
            queue!(out, SetForegroundColor(ink), SetBackgroundColor(paper), Print(text))?;
        }
        queue!(out, ResetColor)
    }

    fn colour(&self, [r, g, b]: [u8; 3]) -> Color {
        if self.true_colour { Color::Rgb { r, g, b } } else { Color::AnsiValue(nearest_of_256([r, g, b])) }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // If the terminal has gone, there is nothing to restore.
        let _ = execute!(io::stdout(), cursor::Show, terminal::EnableLineWrap, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

/// The closest of xterm's colour cube and greys to a more vivid `rgb`. The cube has so few dark colours that trees
/// would otherwise turn grey.
fn nearest_of_256(rgb: [u8; 3]) -> u8 {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    let value = |index: u8| match index - 16 {
        cube @ 0..216 => [cube / 36, cube / 6 % 6, cube % 6].map(|level| LEVELS[usize::from(level)]),
        grey => [8 + 10 * (grey - 216); 3],
    };
    let grey = rgb.map(i32::from).iter().sum::<i32>() / 3;
    let vivid = rgb.map(|channel| grey + (i32::from(channel) - grey) * 3 / 2);
    let error = |&index: &u8| value(index).iter().zip(vivid).map(|(&a, b)| (i32::from(a) - b).pow(2)).sum::<i32>();
    (16..=u8::MAX).min_by_key(error).unwrap_or_default()
}

/// Two pixels to a character.
fn pixels(game: &Game, renderer: &Renderer) -> io::Result<Vec<Vec<Glyph>>> {
    let picture = renderer.picture(game).map_err(io::Error::other)?;
    let pixels = picture.pixels.as_chunks::<3>().0;
    let row = |pair: &[[u8; 3]]| {
        let (upper, lower) = pair.split_at(picture.width);
        let lower = lower.iter().copied().chain(std::iter::repeat([0; 3]));
        upper.iter().zip(lower).map(|(&ink, paper)| Glyph { symbol: '▀', ink, paper }).collect()
    };
    Ok(pixels.chunks(2 * picture.width).map(row).collect())
}

/// Four columns and two rows to a tile, dimmed at night.
fn letters(game: &Game) -> Vec<Vec<Glyph>> {
    let cells: Vec<Cell> = game.cells_in_view().collect();
    let dim = |colour: [u8; 3]| colour.map(|value| (f64::from(value) * (0.5 + 0.5 * game.daylight())) as u8);
    let line = |cells: &[Cell], half: usize| {
        let tiles = cells.iter().map(|&cell| look(cell, game));
        let glyphs = tiles.flat_map(|(text, ink, paper)| {
            text[half].chars().map(move |symbol| Glyph { symbol, ink: dim(ink), paper: dim(paper) })
        });
        glyphs.collect()
    };
    cells.chunks(game.config().grid()[0]).flat_map(|row| [line(row, 0), line(row, 1)]).collect()
}

/// A cell's two lines of text, its ink and its paper.
fn look(cell: Cell, game: &Game) -> ([&'static str; 2], [u8; 3], [u8; 3]) {
    const WHITE: [u8; 3] = [255; 3];
    const BLACK: [u8; 3] = [0; 3];
    const GRASS: [u8; 3] = [94, 166, 72];
    const STONE: [u8; 3] = [134, 138, 150];
    const EARTH: [u8; 3] = [142, 110, 82];
    let player = match game.facing() {
        _ if game.is_sleeping() => ["@@ z", "@@  "],
        Direction::Left => ["<@@ ", "<@@ "],
        Direction::Right => [" @@>", " @@>"],
        Direction::Up => [" /\\ ", " @@ "],
        Direction::Down => [" @@ ", " \\/ "],
    };
    match cell {
        Cell::Outside => (["XXXX", "XXXX"], [60; 3], BLACK),
        Cell::Water => (["~~  ", "  ~~"], [180, 226, 248], [60, 132, 216]),
        Cell::Grass => (["  ' ", "    "], [67, 138, 60], GRASS),
        Cell::Stone => (["####", "####"], [85, 88, 102], STONE),
        Cell::Path => ([" .  ", "   ."], [108, 82, 62], EARTH),
        Cell::Sand => ([": . ", " . :"], [191, 160, 100], [228, 204, 140]),
        Cell::Tree => (["(&&)", " || "], [18, 63, 40], GRASS),
        Cell::Lava => (["^^^^", "lava"], [255, 228, 92], [220, 60, 44]),
        Cell::Coal => (["#**#", "coal"], BLACK, STONE),
        Cell::Iron => (["#**#", "iron"], [255, 208, 168], STONE),
        Cell::Diamond => (["#/\\#", "#\\/#"], [200, 252, 255], STONE),
        Cell::Table => (["====", "|  |"], [255, 220, 150], [92, 56, 32]),
        Cell::Furnace => (["/--\\", "|^^|"], [248, 138, 36], [60; 3]),
        Cell::Player => (player, WHITE, [138, 84, 216]),
        Cell::Cow => (["(oo)", "cow "], WHITE, GRASS),
        Cell::Zombie => (["[xx]", "zomb"], WHITE, [132, 32, 28]),
        Cell::Skeleton => (["(..)", "skel"], WHITE, [132, 32, 28]),
        Cell::Arrow => ([" !! ", " !! "], WHITE, [132, 32, 28]),
        Cell::Plant => (["    ", " \\/ "], [18, 63, 40], GRASS),
        Cell::RipePlant => ([" oo ", " \\/ "], [200, 20, 20], GRASS),
    }
}

fn panel(game: &Game, news: &str) -> Vec<String> {
    let stats = game.stats();
    let mut lines = vec![
        format!("seed {}, world {}, step {}", game.seed(), game.episode(), game.steps()),
        format!("reward {:.1}, unlocked {}/{}", stats.reward + 0.0, stats.unlocked().len(), Achievement::COUNT),
        news.to_owned(),
    ];
    let (vitals, goods): (Vec<Item>, Vec<Item>) = Item::ALL.iter().partition(|item| item.is_vital());
    for item in vitals {
        lines.push(format!("{item:7}{} {:.<9}", game.count(item), "#".repeat(game.count(item).into())));
    }
    lines.push(format!("facing {}", game.faced()));
    let held = goods.into_iter().filter(|&item| game.count(item) > 0);
    let held: Vec<_> = held.map(|item| format!("{} {item:15}", game.count(item))).collect();
    // The keys stay where they are as the inventory fills.
    let end = lines.len() + 7;
    lines.extend(held.chunks(2).map(<[_]>::concat));
    lines.resize(end, String::new());
    lines.extend(KEYS.map(str::to_owned));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_and_the_panel_fit_a_standard_terminal() {
        let game = Game::new(crafter_env::Config::default(), 0).unwrap();
        assert!(Cell::ALL.iter().all(|&cell| look(cell, &game).0.iter().all(|line| line.len() == 4)));
        let picture = letters(&game);
        let panel = panel(&game, "");
        assert!(picture.len() <= 24 && picture.iter().all(|row| row.len() + PANEL <= 80));
        assert!(panel.len() <= 24 && panel.iter().all(|line| line.len() + 2 <= PANEL));
    }

    #[test]
    fn xterm_colours_map_to_themselves() {
        assert_eq!([[255, 0, 0], [95, 135, 175], [128; 3]].map(nearest_of_256), [196, 67, 244]);
    }

    #[test]
    fn dark_leaves_stay_green_in_256_colours() {
        assert_eq!(nearest_of_256([33, 98, 56]), 29);
    }
}
