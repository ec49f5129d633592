import io
import time

import numpy as np
import pytest
from PIL import Image

import snake_zoo
from snake_env import codes
from snake_env.errors import InputError
from snake_zoo.tasks import task_for
from snake_zoo.viewing import plots, replays
from snake_zoo.viewing.formats import text_table
from snake_zoo.viewing.panel import with_panel


def test_a_lakes_holes_and_goal_have_no_values_and_its_colours_span_the_rest():
    found = snake_zoo.plot("sarsa-frozenlake")
    ends = [row for row in found.q_table if row["cell"] in ("hole", "goal")]
    assert [row["state"] for row in ends] == ["5", "7", "11", "12", "15"]
    assert {row[move] for row in ends for move in ("left", "down", "right", "up", "best")} == {"-"}
    values = [float(row[row["best"]]) for row in found.q_table if row not in ends]
    heat = found.figures["policy"].axes[0].images[1]
    assert heat.get_clim() == pytest.approx((min(values), max(values)), abs=1e-4)
    assert heat.get_array().mask.sum() == 5
    assert found._repr_html_().count("<img") == 2


def test_a_table_that_sees_the_time_is_drawn_at_three_times():
    run = snake_zoo.train("sarsa-frozenlake", steps=50_000, env={"time_left": 20})
    found = snake_zoo.plot(run, "out")
    titles = [axes.get_title() for axes in found.figures["policy"].axes[:3]]
    assert [title.endswith("steps left") for title in titles] == [True] * 3
    assert found.q_table[0]["steps left"] == "76 to 80"
    assert [path.name for path in found.files] == ["curves.png", "policy.png", "q-table.csv"]
    assert Image.open(snake_zoo.replay(run, values=True).save("game.gif")).n_frames > 1


def test_a_table_of_several_numbers_names_its_states():
    run = snake_zoo.train("sarsa-classic", steps=2000, env={"id": "Blackjack-v1"})
    states = [row["state"] for row in snake_zoo.plot(run).q_table]
    assert (len(states), states[1]) == (32 * 11 * 2, "0, 0, 1")


def test_snakes_features_are_shown_as_dangers_and_a_fruit():
    env = task_for({"observation": "features"}).make()
    state, _ = env.reset(options={"snake": [(1, 1), (2, 1), (3, 1)], "food": (5, 5)})
    found = snake_zoo.plot("sarsa-snake")
    row = found.q_table[state]
    assert (row["danger"], row["fruit"], row["best"]) == ("ahead left", "behind right", "right")
    assert max(map(len, str(found).splitlines())) <= 80


def test_a_users_learner_has_curves_of_what_it_reports_and_no_start_up():
    def learner(make_env, seed):
        time.sleep(0.3)
        env = make_env()
        while True:
            env.reset(), env.step(0)
            yield (lambda observation: 0), {"my_loss": 0.5}

    run = snake_zoo.train(learner, steps=100, overrides={"evaluation.episodes": 1})
    figures = snake_zoo.plot(run).figures
    assert figures["curves"].axes[1].lines[0].get_xdata()[0] < 0.1
    assert [axes.get_ylabel() for axes in figures["diagnostics"].axes] == ["fruits", "my loss"]


def test_curves_have_one_line_and_one_band_for_each_agent():
    def run(level, speed):
        return [{"steps": s, "seconds": s / speed, "eval_score": level} for s in (10, 40, 90)]

    runs = {"_a": [run(level, 1) for level in range(5)], "b": [run(9, 100)] * 5}
    figure = plots.learning_curves(runs, [plots.Boards(task_for(), "eval_score", {})])
    for axes in figure.axes:
        assert [list(line.get_ydata()) for line in axes.lines] == [[2] * 3, [9] * 3]
        assert len(axes.collections) == 2
    assert [axes.get_xscale() for axes in figure.axes] == ["linear", "log"]
    assert [text.get_text().strip() for text in figure.legends[0].get_texts()] == ["_a", "b"]


def test_a_replay_can_show_the_action_values_but_none_after_the_end():
    plain, valued = (snake_zoo.replay("sarsa-frozenlake", values=each) for each in (False, True))
    heights = [Image.open(io.BytesIO(each.gif)).height for each in (plain, valued)]
    assert heights[1] - heights[0] > 4 * 20
    assert "data:image/gif" in valued._repr_html_()
    frame = np.zeros((8, 8, 3), np.uint8)
    ends = [with_panel(frame, (), {"up": value}, None).get_view().raw for value in (0.0, 1.0)]
    assert ends[0] == ends[1]
    with pytest.raises(InputError, match="no action values"):
        snake_zoo.replay("random", values=True)


def test_a_game_of_20_000_steps_gives_a_short_small_gif():
    found = snake_zoo.replay("hamiltonian", env={"size": 20})
    gif = Image.open(io.BytesIO(found.gif))
    assert len(found.actions) > 20_000
    assert gif.n_frames <= replays.TIME_LAPSE_FRAMES + 1
    assert gif.n_frames * gif.info["duration"] < 20_000
    assert len(found.gif) < 1e6


@pytest.mark.parametrize("verb", ["replay", "watch"])
@pytest.mark.parametrize("answer", [codes.UP, (np.array([7]), None)])
def test_an_agent_that_answers_wrongly_gets_a_message(verb, answer):
    class Wrong:
        def predict(self, observation, state, episode_start, deterministic):
            return answer

    with pytest.raises(InputError, match="action"):
        getattr(snake_zoo, verb)(Wrong(), env={"id": "FrozenLake-v1"})


def test_tables_fit_80_columns_and_keep_every_name_whole():
    row = {"agent": "a" * 60, "against": "b" * 40, "seconds to 95% wins": "1.00 [0.57, 1.00]"}
    text = text_table([row, dict.fromkeys(row, "x")])
    assert max(map(len, text.splitlines())) <= 80
    assert all(cell in text for cell in row.values())


@pytest.mark.parametrize("agent", ["solver", "model.zip", "mine:agent", print])
def test_what_has_no_run_folder_has_nothing_to_plot(agent):
    with pytest.raises(InputError, match="anything to plot"):
        snake_zoo.plot(agent)
