"""Our camps and scores, and the baselines', against labels, and the coding sheet from which labels are made."""
