"""From a config to a validated study: its scenarios, its estimators and the checks that it asks for."""
