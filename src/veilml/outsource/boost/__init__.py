"""PerturBoost: AdaBoost on rows under RASP."""
