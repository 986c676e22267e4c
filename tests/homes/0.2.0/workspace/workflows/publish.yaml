graph: {goal: Publish, inputs: [text]}
nodes:
  - {id: approve, kind: human, inputs: [text], writes: [approval], question: "Publish?"}
  - id: save
    kind: deterministic
    inputs: [text]
    requires: [approval.passed]
    writes: [result]
    run: jq -r .text
