-- A profile's limits were keys in its `data`. They become fields of their own.
-- `/agent back` restores the fields listed under `handoff`, so an agent's rules are listed there.
update sessions set profile = json_set(
    profile,
    '$.data.handoff.deny', json_array(json('[]'), json(coalesce(profile -> '$.data.deny', '[]'))),
    '$.data.handoff.only', json_array(json('[]'), json(coalesce(profile -> '$.data.only', '[]')))
) where profile -> '$.data.handoff' is not null;

update sessions set profile = json_set(profile, '$.deny', json(profile -> '$.data.deny'))
where profile ->> '$.data.deny' is not null;

update sessions set profile = json_set(profile, '$.only', json(profile -> '$.data.only'))
where profile ->> '$.data.only' is not null;

-- A workflow's run could have two limits, and the lower one held.
update sessions set profile = json_set(profile, '$.max_cost', min(
    coalesce(profile ->> '$.data.max_cost', profile ->> '$.data.workflow.max_cost'),
    coalesce(profile ->> '$.data.workflow.max_cost', profile ->> '$.data.max_cost')
)) where coalesce(profile ->> '$.data.max_cost', profile ->> '$.data.workflow.max_cost') is not null;

update sessions set profile = json_remove(
    profile, '$.data.deny', '$.data.only', '$.data.max_cost', '$.data.workflow'
);
