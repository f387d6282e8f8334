//! The 27 sets of lattice points that OpenSimplex sums, by where a sample lies in its cell.

use super::SQUISH;

/// The most points in a stencil.
pub const LANES: usize = 8;

/// The lattice points that can reach a sample, an array for each quantity.
#[derive(Clone, Copy)]
pub struct Stencil {
    /// From the cell's origin.
    pub offsets: [[i32; 3]; LANES],
    /// The parts of each offset that are subtracted before and after `squish`.
    pub early: [[f64; LANES]; 3],
    pub squish: [f64; LANES],
    pub late: [[f64; LANES]; 3],
}

impl Stencil {
    /// The stencil of a sample at this place in its cell, with each coordinate from 0 to 1.
    #[inline]
    pub fn around(inside: [f64; 3]) -> &'static Self {
        &STENCILS[stencil_index(inside)]
    }
}

// Where each family of stencils starts in `STENCILS`. An axis is added to it, or two for the last.
const LOW_CORNER: usize = 0;
const LOW_FACE: usize = 3;
const HIGH_CORNER: usize = 6;
const HIGH_FACE: usize = 9;
const MIDDLE_LOW: usize = 12;
const MIDDLE_HIGH: usize = 15;
const MIDDLE_MIXED: usize = 18;

/// A cell is two tetrahedra with an octahedron between them. Two more points follow from the two nearest corners.
#[inline]
fn stencil_index([x, y, z]: [f64; 3]) -> usize {
    let sum = x + y + z;
    if sum <= 1.0 {
        tetrahedron([x, y, z], 1.0 - sum, LOW_CORNER, LOW_FACE)
    } else if sum >= 2.0 {
        tetrahedron([-x, -y, -z], sum - 3.0, HIGH_CORNER, HIGH_FACE)
    } else {
        // Each axis has a pair of opposite corners, one on the low side and one on the high side.
        let sums = [y + z, x + z, x + y];
        let scores = sums.map(|sum| (sum - 1.0).abs());
        let dropped = if scores[2] <= scores[1] { 2 } else { 1 };
        let dropped = if scores[dropped] < scores[0] { dropped } else { 0 };
        let (a, b) = [(1, 2), (0, 2), (0, 1)][dropped];
        match (sums[a] > 1.0, sums[b] > 1.0) {
            (false, false) => MIDDLE_LOW + dropped,
            (true, true) => MIDDLE_HIGH + dropped,
            (true, false) => MIDDLE_MIXED + 3 * a + b,
            (false, true) => MIDDLE_MIXED + 3 * b + a,
        }
    }
}

#[inline]
fn tetrahedron(scores: [f64; 3], apex: f64, corner: usize, face: usize) -> usize {
    let mut a = 0;
    let mut b = 1;
    if scores[0] >= scores[1] && scores[2] > scores[1] {
        b = 2;
    } else if scores[0] < scores[1] && scores[2] > scores[0] {
        a = 2;
    }
    if apex > scores[a] || apex > scores[b] {
        corner + if scores[b] > scores[a] { b } else { a }
    } else {
        face + (3 - a - b)
    }
}

static STENCILS: [Stencil; 27] = {
    const LOW: &[[i8; 3]] = &[[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]];
    const HIGH: &[[i8; 3]] = &[[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]];
    const MIDDLE: &[[i8; 3]] = &[[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]];
    const NONE: [[i8; 3]; 2] = [[0; 3]; 2];
    let mut all = [stencil(LOW, NONE, NONE); 27];
    all[LOW_CORNER] = stencil(LOW, [[1, -1, 0], [1, 0, -1]], NONE);
    all[LOW_CORNER + 1] = stencil(LOW, [[-1, 1, 0], [0, 1, -1]], NONE);
    all[LOW_CORNER + 2] = stencil(LOW, [[-1, 0, 1], [0, -1, 1]], NONE);
    all[HIGH_CORNER] = stencil(HIGH, [[0, 2, 1], [0, 1, 2]], [[0, 1, 0], [0; 3]]);
    all[HIGH_CORNER + 1] = stencil(HIGH, [[2, 0, 1], [1, 0, 2]], NONE);
    all[HIGH_CORNER + 2] = stencil(HIGH, [[2, 1, 0], [1, 2, 0]], [[0; 3], [0, 1, 0]]);
    let mut axis = 0;
    while axis < 3 {
        all[LOW_FACE + axis] = stencil(LOW, [point(1, axis, 0), point(1, axis, -1)], NONE);
        all[HIGH_FACE + axis] = stencil(HIGH, [point(0, axis, 1), point(0, axis, 2)], NONE);
        all[MIDDLE_LOW + axis] = stencil(MIDDLE, [[0; 3], point(1, axis, -1)], NONE);
        all[MIDDLE_HIGH + axis] = stencil(MIDDLE, [[1; 3], point(0, axis, 2)], NONE);
        let mut low = 0;
        while low < 3 {
            let far = point(0, low, 2);
            all[MIDDLE_MIXED + 3 * axis + low] = stencil(MIDDLE, [point(1, axis, -1), far], [[0; 3], far]);
            low += 1;
        }
        axis += 1;
    }
    all
};

/// `value` on one axis and `others` on the rest.
const fn point(others: i8, axis: usize, value: i8) -> [i8; 3] {
    let mut point = [others; 3];
    point[axis] = value;
    point
}

const fn stencil(corners: &[[i8; 3]], extras: [[i8; 3]; 2], late: [[i8; 3]; 2]) -> Stencil {
    // Lanes that stay unused are too far away to weigh anything.
    let mut stencil =
        Stencil { offsets: [[0; 3]; LANES], early: [[0.0; LANES]; 3], squish: [9.0; LANES], late: [[0.0; LANES]; 3] };
    let mut lane = 0;
    while lane < corners.len() + 2 {
        let (offset, late) = match lane.checked_sub(corners.len()) {
            None => (corners[lane], [0; 3]),
            Some(extra) => (extras[extra], late[extra]),
        };
        stencil.squish[lane] = (offset[0] + offset[1] + offset[2]) as f64 * SQUISH;
        let mut axis = 0;
        while axis < 3 {
            stencil.offsets[lane][axis] = offset[axis] as i32;
            stencil.early[axis][lane] = (offset[axis] - late[axis]) as f64;
            stencil.late[axis][lane] = late[axis] as f64;
            axis += 1;
        }
        lane += 1;
    }
    stencil
}
