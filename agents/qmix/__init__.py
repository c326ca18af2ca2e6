"""QMIX (Rashid et al. 2018), with VDN and independent Q-learning as its simpler mixers."""
