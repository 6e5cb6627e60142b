"""tau-bench's retail conversations (Yao et al., MIT) on a real model: planroute beside `create_agent`."""
