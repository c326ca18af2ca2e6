site_name: mrl
site_description: Planning and learning in games.
site_dir: build/site
use_directory_urls: false  # The site also opens from the file system, without a server.

theme:
  name: material
  font: false  # Web fonts would need the network.
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.tabs]

extra_css: [style.css]

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 2}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            filters: ["!^_"]
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Concepts: concepts.md
  - Guides:
      - Games and environments:
          - guides/new-game.md
          - guides/card-game.md
          - guides/compiled-games.md
          - guides/entities.md
          - guides/vectors.md
          - guides/gymnasium.md
          - guides/openspiel.md
          - guides/continuous-control.md
          - guides/teams.md
      - Playing and analysing:
          - guides/play.md
          - guides/analyse.md
      - Training and search:
          - guides/self-play.md
          - guides/search.md
          - guides/own-model.md
          - guides/imitation.md
      - Experiments:
          - guides/compare-agents.md
          - guides/tune.md
          - guides/battles.md
          - guides/query-a-run.md
          - guides/bsuite.md
          - guides/cluster.md
      - Your own algorithm:
          - guides/change-a-loss.md
          - guides/your-network.md
          - guides/write-an-agent.md
          - guides/port-from-acme.md
      - Kaggle:
          - guides/kaggle.md
          - guides/rewrite-a-kaggle-game.md
          - guides/learn-a-kaggle-game.md
  - Agents:
      - agents/index.md
      - dqn: agents/dqn.md
      - boot_dqn: agents/boot_dqn.md
      - recurrent_dqn: agents/recurrent_dqn.md
      - generalist: agents/generalist.md
      - mcts: agents/mcts.md
      - alphazero: agents/alphazero.md
      - muzero: agents/muzero.md
      - cfr: agents/cfr.md
      - ppo: agents/ppo.md
      - ddpg: agents/ddpg.md
      - td3: agents/td3.md
      - sac: agents/sac.md
      - mappo: agents/mappo.md
      - qmix: agents/qmix.md
  - Reference:
      - reference/commands.md
      - reference/environments.md
      - reference/adapters.md
      - reference/kaggle-rules.md
      - reference/fighters.md
      - reference/search.md
      - reference/analysis.md
      - reference/exploitability.md
      - reference/statistics.md
      - reference/formats.md
      - reference/benchmarks.md
      - reference/architecture.md
      - Python API:
          - reference/api/mrl.md
          - reference/api/agents.md
          - reference/api/arena.md
          - reference/api/environments.md
          - reference/api/lib.md
          - reference/api/interfaces.md
          - reference/api/kernels.md
          - reference/api/learning.md
          - reference/api/models.md
          - reference/api/networks.md
          - reference/api/replay.md
          - reference/api/runs.md
          - reference/api/search.md
          - reference/api/testing.md
