# Crafter with five changed recipes, under which all 22 achievements can still be reached:
#
#   langoal train --game examples/other_recipes.yaml --out runs/other
#
# What is left out keeps its usual value.

collect:
  # Usually a wood pickaxe.
  coal: {require: {stone_pickaxe: 1}, receive: {coal: 1}, leaves: path}

place:
  # Usually 2 wood.
  table: {uses: {wood: 3}, where: [grass, sand, path], type: material}
  # Usually 4 stone.
  furnace: {uses: {stone: 2, coal: 1}, where: [grass, sand, path], type: material}

make:
  # Usually 1 wood.
  wood_pickaxe: {uses: {wood: 1, sapling: 1}, nearby: [table], gives: 1}
  # Usually 1 wood and 1 stone.
  stone_pickaxe: {uses: {wood: 2, stone: 3}, nearby: [table], gives: 1}
