"""The games as PettingZoo and Gymnasium environments, written once for all games."""
