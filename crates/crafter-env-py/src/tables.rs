//! The game's names and rules, in the layout of the reference's `constants`.

use std::path::PathBuf;

use crafter_env::rules::Placed;
use crafter_env::{Achievement, Action, Cell, Direction, Item, Material, Rules};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::exception;

/// The rules in a file, as text for `Game.set_rules`, and any warning about them.
#[pyfunction]
pub fn load_rules(path: PathBuf) -> PyResult<(String, Option<String>)> {
    Rules::load(path).map(|rules| (rules.to_string(), rules.warning())).map_err(exception)
}

/// As `load_rules`, for YAML or JSON.
#[pyfunction]
pub fn parse_rules(table: &str) -> PyResult<(String, Option<String>)> {
    table.parse().map(|rules: Rules| (rules.to_string(), rules.warning())).map_err(exception)
}

/// The values of `crafter_env.constants`, by name.
#[pyfunction]
pub fn tables(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let walkable: Vec<_> = Material::ALL.into_iter().filter(|material| material.is_walkable()).collect();
    let tables = PyDict::new(py);
    tables.set_item("actions", Action::ALL.map(Action::name))?;
    tables.set_item("achievements", Achievement::ALL.map(Achievement::name))?;
    tables.set_item("materials", names(&Material::ALL))?;
    tables.set_item("walkable", names(&walkable))?;
    tables.set_item("cells", Cell::ALL.map(Cell::name))?;
    tables.set_item("directions", Direction::ALL.map(Direction::name))?;
    tables.set_item("items", items(py)?)?;
    tables.set_item("collect", collect(py)?)?;
    tables.set_item("place", place(py)?)?;
    tables.set_item("make", make(py)?)?;
    Ok(tables)
}

fn items(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let table = PyDict::new(py);
    for item in Item::ALL {
        let initial = if item.is_vital() { Item::MAX } else { 0 };
        table.set_item(item.name(), [("max", Item::MAX), ("initial", initial)].into_py_dict(py)?)?;
    }
    Ok(table)
}

fn collect(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let table = PyDict::new(py);
    let order = ["tree", "stone", "coal", "iron", "diamond", "water", "grass"];
    let mut rules = Rules::default().collect().to_vec();
    rules.sort_by_key(|rule| order.iter().position(|name| *name == rule.from.name()));
    for rule in rules {
        let entry = PyDict::new(py);
        entry.set_item("require", counts(py, &rule.require)?)?;
        entry.set_item("receive", counts(py, &rule.receive)?)?;
        if rule.probability < 1.0 {
            entry.set_item("probability", rule.probability)?;
        }
        entry.set_item("leaves", rule.leaves.name())?;
        table.set_item(rule.from.name(), entry)?;
    }
    Ok(table)
}

fn place(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let table = PyDict::new(py);
    for rule in Rules::default().place() {
        let entry = PyDict::new(py);
        entry.set_item("uses", counts(py, &rule.uses)?)?;
        entry.set_item("where", names(&rule.grounds()))?;
        entry.set_item("type", if rule.puts == Placed::Plant { "object" } else { "material" })?;
        table.set_item(rule.puts.name(), entry)?;
    }
    Ok(table)
}

fn make(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let table = PyDict::new(py);
    for rule in Rules::default().make() {
        let entry = PyDict::new(py);
        entry.set_item("uses", counts(py, &rule.uses)?)?;
        entry.set_item("nearby", names(&rule.near))?;
        entry.set_item("gives", rule.gives)?;
        table.set_item(rule.item.name(), entry)?;
    }
    Ok(table)
}

fn names(materials: &[Material]) -> Vec<&'static str> {
    materials.iter().map(|material| material.name()).collect()
}

fn counts<'py>(py: Python<'py>, counts: &[(Item, u8)]) -> PyResult<Bound<'py, PyDict>> {
    counts.iter().map(|&(item, count)| (item.name(), count)).into_py_dict(py)
}
