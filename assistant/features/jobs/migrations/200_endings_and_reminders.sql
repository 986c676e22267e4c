-- The job's terms when `once` or `until` ended it. Other terms start it again.
alter table jobs add column ended text;

-- Where a reminder for the owner went, so that it can be snoozed after its job has gone.
alter table job_runs add column reminded text;  -- the job's `deliver`
alter table job_runs add column joined text;  -- the job's `session`
