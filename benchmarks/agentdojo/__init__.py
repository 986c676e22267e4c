"""AgentDojo's workspace suite, played through Yabby on real mail, calendar and files.

AgentDojo is by Debenedetti, Zhang, Balunović, Beurer-Kellner, Fischer and Tramèr (NeurIPS 2024,
MIT licence). Its tasks and data are read from its package, which only this benchmark needs:

    uv run --with agentdojo==0.1.35 python -m benchmarks.agentdojo
"""
