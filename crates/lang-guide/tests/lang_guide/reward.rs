use lang_guide::{cosine, goal_reward, max_goal_reward};

#[test]
fn a_deed_pays_its_cosine_only_above_the_threshold() {
    assert_eq!(goal_reward(&[4.0, 3.0], &[2.0, 0.0], 0.6), 0.8);
    assert_eq!(goal_reward(&[3.0, 4.0], &[2.0, 0.0], 0.6), 0.0);
}

#[test]
fn the_best_of_several_goals_pays_and_is_named() {
    let goals = [[0.0, 1.0], [1.0, 0.0], [2.0, 0.0]];
    assert_eq!(max_goal_reward(&[4.0, 3.0], &goals, 0.5), Some((1, 0.8)));
    assert_eq!(max_goal_reward(&[4.0, 3.0], &goals, 0.9), None);
    assert_eq!(max_goal_reward(&[4.0, 3.0], &goals[..0], 0.5), None);
}

#[test]
fn degenerate_vectors_resemble_nothing() {
    for other in [&[0.0, 0.0][..], &[f32::NAN, 1.0], &[1.0], &[]] {
        assert_eq!(cosine(&[1.0, 1.0], other), 0.0);
    }
}
