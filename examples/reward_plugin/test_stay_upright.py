from kinelm.rewards import StayUpright
from kinelm.rewards.testing import check_reward, sample_rollouts


def test_keeps_the_contract():
    check_reward(StayUpright())


def test_prefers_the_rollout_that_sinks_least():
    exact, sinking, sunk = StayUpright()(sample_rollouts(windows=1))
    assert exact > sinking > sunk
