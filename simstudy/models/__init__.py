"""What a scenario draws its data from: fixed means and noises. Priors are in `bayes`."""
