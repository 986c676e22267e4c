-- Lines of notes that the model wrote after it had read outside text. Only digests are kept, so a
-- line keeps its label when its file moves, and loses it when the owner rewrites it.
create table outside_lines (
    digest integer primary key
);
