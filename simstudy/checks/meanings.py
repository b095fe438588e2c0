"""What each check claims, in the words of the report."""

MEANINGS = {
    "dominates": "The estimator is nowhere worse than the other, and somewhere better",
    "worst_risk": "The risk keeps to the config's bound at every mean of a set",
    "risk": "The risk equals the config's formula or printed number",
    "measure": "A measure equals the config's value, or keeps to its bound",
    "theory": "The simulated risk equals the exact risk",
    "sure": "The mean of SURE equals the risk",
    "divergence": "The mean divergence equals the covariance degrees of freedom (Stein's lemma)",
    "df": "The covariance degrees of freedom equal their exact value, jumps included",
    "shrinkage_factor": "1 \N{MINUS SIGN} (n \N{MINUS SIGN} 2)/S is unbiased for A/(A + 1)",
    "fdr": "The false discovery rate equals the true null share times q / null_share",
    "selected_bias": "The posterior mean under the true prior has no bias where x is largest",
    "failures": "The model, the estimator, the loss and the measures gave finite values in every repetition",
    "rows": "A function that takes a block of data sets treats each apart from the others",
    "repeatable": "Your own code gives the same values when repetitions are computed again",
}
