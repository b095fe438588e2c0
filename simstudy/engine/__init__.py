"""From a study to its summary: blocks of repetitions, merged in order."""
