"""Stable-Baselines3's PPO with every default, for 100,000 steps, on each of the two ids."""

from stable_baselines3 import PPO

import snake_zoo

SEEDS, GAMES = {"SnakeLocal-v0": 3, "Snake-v0": 1}, 200

if __name__ == "__main__":
    for env_id, seeds in SEEDS.items():
        for seed in range(seeds):
            model = PPO("MlpPolicy", f"snake_env:{env_id}", seed=seed).learn(100_000)
            games = snake_zoo.evaluate(model, GAMES, env={"id": env_id})
            print(f"{env_id}, seed {seed}: {games.scores.mean():.2f} fruits", flush=True)
