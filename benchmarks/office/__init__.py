"""WorkBench's office tasks (Styles et al., MIT) on a real model: planroute beside `create_agent` and code mode."""
