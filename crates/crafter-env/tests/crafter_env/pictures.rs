//! Drawing, and tile sets.

use std::path::Path;

use crafter_env::{Cell, Config, Direction, Error, Item, Material, Renderer, SymbolicView, Textures};
use png::{BitDepth, ColorType};

use crate::players::{Scene, default_game, game_at_night};

fn renderer(side: usize) -> Renderer {
    Renderer::with_size(&Config::default(), &Textures::built_in(), [side; 2]).unwrap()
}

/// The tile at this column and row of the screen.
fn tile(view: &SymbolicView, unit: usize, [column, row]: [usize; 2]) -> Vec<[u8; 3]> {
    let renderer = renderer(9 * unit);
    let mut frame = vec![0; renderer.frame_len()];
    renderer.draw_symbolic(view, &mut frame).unwrap();
    let rows = frame.as_chunks().0.chunks(9 * unit).skip(row * unit).take(unit);
    rows.flat_map(|row| &row[column * unit..][..unit]).copied().collect()
}

#[test]
fn every_built_in_tile_has_its_own_pattern_of_brightness_at_seven_pixels() {
    let mut views: Vec<_> = Cell::ALL[1..].iter().map(|&cell| SymbolicView::new(vec![cell; 63])).collect();
    for facing in [Direction::Left, Direction::Right, Direction::Up] {
        views.push(SymbolicView::new(vec![Cell::Player; 63]));
        views.last_mut().unwrap().facing = facing;
    }
    let pattern = |view: &SymbolicView| {
        let brightness = |[r, g, b]: [u8; 3]| 0.3 * f64::from(r) + 0.59 * f64::from(g) + 0.11 * f64::from(b);
        let values: Vec<f64> = tile(view, 7, [0, 3]).into_iter().map(brightness).collect();
        let mean = values.iter().sum::<f64>() / 49.0;
        let norm = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt();
        assert!(norm / 7.0 > 15.0, "{} has little contrast", view.cells[0]);
        values.iter().map(|value| (value - mean) / norm).collect::<Vec<_>>()
    };
    let patterns: Vec<_> = views.iter().map(pattern).collect();
    for (i, a) in patterns.iter().enumerate() {
        for (j, b) in patterns[..i].iter().enumerate() {
            let correlation: f64 = a.iter().zip(b).map(|(a, b)| a * b).sum();
            assert!(correlation < 0.55, "{} and {}: {correlation}", views[i].cells[0], views[j].cells[0]);
        }
    }
}

#[test]
fn any_two_counts_of_an_item_differ_in_three_pixels() {
    for (unit, item) in [7, 16].into_iter().flat_map(|unit| Item::ALL.map(|item| (unit, item))) {
        let slots = (0..=Item::MAX).map(|count| {
            let mut view = SymbolicView::new(vec![Cell::Grass; 63]);
            view.inventory[item.index()] = count;
            tile(&view, unit, [item.index() % 9, 7 + item.index() / 9])
        });
        let slots: Vec<_> = slots.collect();
        for (i, a) in slots.iter().enumerate() {
            assert!(slots[..i].iter().all(|b| a.iter().zip(b).filter(|(a, b)| a != b).count() >= 3), "{i} {item}");
        }
    }
}

#[test]
fn a_true_symbolic_view_draws_as_the_game_does_by_day() {
    let scene = Scene::new([2, 4]).ground([3, 3], Material::Water).holding(Item::Coal, 3);
    let game = scene.creature("arrow", [1, 4], 1, 0).creature("cow", [5, 5], 3, 0).start();
    let renderer = renderer(64);
    let mut frame = vec![1; 64 * 64 * 3];
    renderer.draw_symbolic(&game.symbolic(), &mut frame).unwrap();
    assert_eq!(frame, renderer.picture(&game).unwrap().pixels);
}

#[test]
fn an_impossible_symbolic_view_draws_as_the_nearest_possible_one() {
    let mut wild = SymbolicView::new(Cell::ALL.into_iter().cycle().take(63).collect());
    let mut tame = wild.clone();
    wild.inventory = [255; 16];
    wild.daylight = f64::NAN;
    tame.inventory = [9; 16];
    let [mut a, mut b] = [0, 1].map(|fill| vec![fill; 64 * 64 * 3]);
    renderer(64).draw_symbolic(&wild, &mut a).unwrap();
    renderer(64).draw_symbolic(&tame, &mut b).unwrap();
    assert_eq!(a, b);
}

#[test]
fn night_noise_is_the_same_each_time_that_a_state_is_drawn() {
    let game = game_at_night();
    let renderer = renderer(100);
    let picture = renderer.picture(&game).unwrap();
    let mut calm = vec![0; renderer.frame_len()];
    assert_eq!(picture, renderer.picture(&game).unwrap());
    renderer.draw_symbolic(&game.symbolic(), &mut calm).unwrap();
    assert!(picture.pixels.iter().zip(calm).filter(|&(&a, b)| a != b).count() > 10_000);
}

#[test]
fn the_map_shows_each_tile_in_its_place() {
    let map = renderer(63).map(&Scene::new([4, 4]).ground([7, 2], Material::Lava).start()).unwrap();
    let rows = map.pixels.as_chunks().0.chunks(map.width).skip(2 * 7).take(7);
    let drawn: Vec<[u8; 3]> = rows.flat_map(|row| &row[7 * 7..][..7]).copied().collect();
    assert_eq!((map.width, map.height), (63, 63));
    assert_eq!(drawn, tile(&SymbolicView::new(vec![Cell::Lava; 63]), 7, [0, 0]));
    assert!(matches!(renderer(1200).map(&default_game(0)), Err(Error::Size { .. })));
}

#[test]
fn a_wrong_buffer_or_view_is_an_error() {
    let renderer = renderer(64);
    let mut frame = vec![0; 64 * 64 * 3];
    assert!(matches!(renderer.draw(&default_game(0), &mut frame[1..]), Err(Error::Shape { .. })));
    assert!(matches!(renderer.draw_symbolic(&SymbolicView::new(vec![]), &mut frame), Err(Error::Shape { .. })));
    let config = Config { view: [7, 9], ..Config::default() };
    let other = Renderer::new(&config, &Textures::built_in()).unwrap();
    assert!(matches!(other.draw(&default_game(0), &mut frame), Err(Error::Shape { .. })));
}

fn write_png(path: &Path, side: u32, colour: ColorType, depth: BitDepth) {
    let mut encoder = png::Encoder::new(std::fs::File::create(path).unwrap(), side, side);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == ColorType::Indexed {
        encoder.set_palette(vec![255; 3 * 256]);
    }
    let bytes = (side * side) as usize * colour.samples() * depth as usize / 8;
    encoder.write_header().unwrap().write_image_data(&vec![255; bytes]).unwrap();
}

/// A folder of white textures, filled with whatever the loader says is missing.
fn white_folder(colour: ColorType, depth: BitDepth) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    while let Err(error) = Textures::load(folder.path()) {
        match error {
            Error::Texture { path, .. } if !path.exists() => write_png(&path, 16, colour, depth),
            other => panic!("{other}"),
        }
    }
    folder
}

#[test]
fn textures_load_from_every_kind_of_png() {
    use {BitDepth::*, ColorType::*};
    for (colour, depth) in [(Rgba, Eight), (Rgb, Sixteen), (Grayscale, One), (GrayscaleAlpha, Eight), (Indexed, Eight)]
    {
        let textures = Textures::load(white_folder(colour, depth).path()).unwrap();
        let map = Renderer::new(&Config::default(), &textures).unwrap().map(&Scene::new([0, 0]).start()).unwrap();
        assert!(map.pixels.iter().all(|&value| value == 255), "{colour:?}");
    }
}

#[test]
fn an_odd_texture_is_named() {
    let folder = white_folder(ColorType::Rgb, BitDepth::Eight);
    let cow = folder.path().join("cow.png");
    let whole = std::fs::read(&cow).unwrap();
    write_png(&cow, 32, ColorType::Rgb, BitDepth::Eight);
    assert!(Textures::load(folder.path()).unwrap_err().to_string().contains("cow.png\": it has 32×32 pixels"));
    for bytes in [&whole[..whole.len() / 2], b"", b"not a picture"] {
        std::fs::write(&cow, bytes).unwrap();
        assert!(matches!(Textures::load(folder.path()), Err(Error::Texture { path, .. }) if path == cow));
    }
}
