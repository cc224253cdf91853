"""The jobs that are measured. No job is both in CALIBRATION and in VALIDATION.

Each makes one pass over its buffer and stops soon after an update or two, which is when it peaks.
"""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from longrein.runner.trainer_env import trainer_environ, trainer_python

BEHAVIORS = {
    "vector": ("practice", ["Cues"]),  # 8 floats; with an encoder, a 36x36 camera too
    "arm": ("practice:arm", ["arm"]),
    "rays": ("practice:hunters", ["PreyAgent", "HunterAgent"]),
    "duel": ("practice:duel", ["Duelist"]),
    "camera": ("practice:symbols", ["SymbolFinder"]),
}
STEPS_IN_A_DEMO_FILE = 500


@dataclass(frozen=True)
class Trial:
    name: str
    scene: str
    buffer: int
    batch: int
    steps: int
    trainer: str = "ppo"
    envs: int = 1
    agents: int = 32
    horizon: int = 32
    hidden: int = 64
    layers: int = 2
    encoder: str = "simple"
    sequence: int = 0
    normalize: bool = False
    rewards: tuple[str, ...] = ()  # besides the extrinsic one
    cloning: bool = False
    demo_steps: int = 0
    opponents: int = 0
    ballast_mib: int = 0

    def write(self, folder: Path, mode: str) -> Path:
        """Returns the job file."""
        build, names = BEHAVIORS[self.scene]
        flags = ["--agents", str(self.agents), "--ballast-mib", str(self.ballast_mib)]
        trainer = {
            "behaviors": {name: self._settings() for name in names},
            "env_settings": {"env_args": flags, "timeout_wait": 600},
        }
        job = {"trainer": "config.yaml", "build": build, "envs": self.envs}
        job |= {"lean": mode != "stock", "pipeline": mode == "pipeline"}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.yaml").write_text(yaml.safe_dump(trainer), encoding="utf-8")
        (folder / "longrein.yaml").write_text(yaml.safe_dump(job), encoding="utf-8")
        if self.demo_steps:
            self._write_demos(folder / "demos", folder.parent / f"{self.scene}.demo")
        return folder / "longrein.yaml"

    def _settings(self) -> dict[str, Any]:
        network = {"hidden_units": self.hidden, "num_layers": self.layers}
        network |= {"vis_encode_type": self.encoder, "normalize": self.normalize}
        if self.sequence:
            network["memory"] = {"sequence_length": self.sequence, "memory_size": 128}
        rewards: dict[str, Any] = {name: {"strength": 0.1} for name in ("extrinsic", *self.rewards)}
        if "gail" in rewards:
            rewards["gail"]["demo_path"] = "demos"
        pace = {"steps_per_update": self.steps // 4} if self.trainer == "sac" else {"num_epoch": 1}
        settings = {
            "trainer_type": self.trainer,
            "max_steps": self.steps,
            "checkpoint_interval": self.steps // 3,  # a long run exports with its buffer full
            "time_horizon": self.horizon,
            "hyperparameters": {"buffer_size": self.buffer, "batch_size": self.batch, **pace},
            "network_settings": network,
            "reward_signals": rewards,
        }
        if self.cloning:
            settings["behavioral_cloning"] = {"demo_path": "demos", "samples_per_update": 1024}
        if self.opponents:
            every = self.steps // (self.opponents + 2)
            settings["self_play"] = {"window": self.opponents, "save_steps": every}
        return settings

    def _write_demos(self, folder: Path, recording: Path) -> None:
        if not recording.exists():
            record = ["--record", str(recording), "--steps", str(STEPS_IN_A_DEMO_FILE)]
            player = [trainer_python(), "-m", "trainer_image.practice", BEHAVIORS[self.scene][0]]
            subprocess.run([*player, *record], env=trainer_environ(), check=True)
        folder.mkdir(exist_ok=True)
        for number in range(self.demo_steps // STEPS_IN_A_DEMO_FILE):
            shutil.copyfile(recording, folder / f"{number}.demo")


GAIL, CURIOSITY, RND = ("gail",), ("curiosity",), ("rnd",)

# Each makes one term of the model large. The columns: name, scene, buffer, batch, steps.
# fmt: off
CALIBRATION = (
    Trial("at-rest", "vector", 256, 64, 800, agents=8),
    Trial("players", "vector", 512, 128, 3000, envs=6, agents=8),
    Trial("rows", "arm", 20_000, 2048, 21_300, agents=50, horizon=25),
    Trial("rays", "rays", 6000, 512, 7000, horizon=20),
    Trial("frames", "camera", 4000, 64, 4600, trainer="sac", agents=16),
    Trial("crowd", "camera", 256, 64, 2400, envs=2, agents=96, horizon=4),
    Trial("small-update", "camera", 512, 256, 1300, agents=8, rewards=CURIOSITY),
    Trial("large-update", "camera", 1024, 1024, 1400, agents=8, rewards=GAIL, demo_steps=500),
    Trial("resnet", "vector", 1024, 1024, 1500, agents=8, encoder="resnet"),
    Trial("wide", "arm", 4096, 4096, 4600, agents=10, horizon=25, hidden=1024, layers=3),
    Trial("weights", "vector", 256, 128, 900, agents=8, hidden=2048, layers=4),
    Trial("demo", "camera", 256, 64, 600, agents=8, rewards=GAIL, demo_steps=3000),
    Trial("ray-demo", "rays", 256, 64, 600, agents=4, rewards=GAIL, demo_steps=2000),
    Trial("groups", "vector", 4096, 4096, 5600, trainer="poca", agents=64, hidden=256),
    Trial("sequences", "vector", 20_000, 2048, 7500, agents=32, horizon=64, sequence=64),
    Trial("minibatches", "arm", 1000, 4, 2400, agents=10),
)

VALIDATION = (
    Trial("arm", "arm", 5120, 1024, 7500, envs=2, agents=20, horizon=250, normalize=True),
    Trial("arm-8-players", "arm", 2048, 512, 5000, envs=8, agents=10, ballast_mib=250),
    Trial("arm-sac", "arm", 8000, 2048, 10_100, trainer="sac", agents=100, hidden=512),
    Trial("arm-cloning", "arm", 2048, 256, 4000, agents=20, cloning=True, demo_steps=5000),
    Trial("duel", "duel", 1024, 512, 2400, envs=2, hidden=1024, layers=3, opponents=8),
    Trial("duel-memory", "duel", 1024, 1024, 2000, envs=3, agents=8, hidden=256, sequence=16,
          opponents=3),
    Trial("hunters", "rays", 512, 512, 1100, envs=6, agents=4, horizon=16, hidden=1024),
    Trial("hunters-sac", "rays", 1024, 512, 1300, trainer="sac", agents=8, hidden=512,
          normalize=True),
    Trial("hunters-poca", "rays", 512, 512, 1100, trainer="poca", envs=4, agents=4),
    Trial("teams", "vector", 2048, 2048, 3000, trainer="poca", envs=2, hidden=512, opponents=4),
    Trial("groups-camera", "vector", 1024, 512, 1800, trainer="poca", encoder="nature_cnn"),
    Trial("camera", "camera", 2048, 512, 2900, envs=3, agents=8, hidden=256),
    Trial("nature", "camera", 1536, 1536, 2100, encoder="nature_cnn", agents=16, rewards=RND),
    Trial("camera-sac", "camera", 2500, 256, 2800, trainer="sac", envs=2, agents=8),
    Trial("camera-cloning", "camera", 512, 128, 900, agents=8, cloning=True, rewards=GAIL,
          demo_steps=1500),
    Trial("camera-memory", "camera", 4096, 512, 2400, agents=8, horizon=96, sequence=64),
    Trial("symbols", "camera", 4096, 2048, 2400, agents=8, horizon=96, sequence=64, hidden=256,
          layers=3, rewards=GAIL + CURIOSITY, demo_steps=1000),
    Trial("match3", "vector", 768, 768, 1200, agents=8, encoder="match3", hidden=32),
    Trial("pixels", "camera", 1024, 256, 1500, agents=8, encoder="fully_connected", hidden=512),
    Trial("camera-resnet", "camera", 640, 640, 1000, envs=5, agents=2, encoder="resnet",
          ballast_mib=1200),
    Trial("arm-deep", "arm", 3000, 1500, 3800, envs=3, agents=10, hidden=768, layers=4),
    Trial("arm-curious", "arm", 4000, 1000, 7000, agents=40, hidden=256, rewards=CURIOSITY + RND),
    Trial("arm-memory", "arm", 2048, 1024, 4000, envs=4, agents=10, hidden=256, sequence=32),
    Trial("duel-poca", "duel", 1024, 512, 2400, trainer="poca", hidden=256, opponents=5),
    Trial("duel-7-players", "duel", 1024, 256, 3000, envs=7, agents=8, opponents=2,
          ballast_mib=400),
    Trial("hunters-buffer", "rays", 12_000, 1024, 14_500, agents=32, hidden=128),
    Trial("hunters-gail", "rays", 512, 256, 1200, envs=2, agents=4, rewards=GAIL, demo_steps=1000),
    Trial("vector-sac", "vector", 6000, 1024, 7000, trainer="sac", envs=2, hidden=1024),
    Trial("camera-buffer", "camera", 30_000, 128, 12_000, trainer="sac", agents=64),
    Trial("small-camera", "vector", 2048, 1024, 4000, envs=2, encoder="nature_cnn", hidden=256,
          rewards=CURIOSITY),
)
# fmt: on
