/* Tables, from DaemonEnd::write_update to RankEnd::read_update. */
#include "record.pml"

#define ROWS 2
#define UPDATES 4

Record lease, rows[ROWS];

/* Not in the segment: the write that each row holds in each version, to judge the rank by. */
byte truth[(UPDATES + 1) * ROWS];
bool is_finished;

/* It may be stopped or killed between any two statements: the rank's checks hold in every state. */
active proctype tempod() {
  byte update, row;
  for (update : 1 .. UPDATES) {
    for (row : 0 .. ROWS - 1) {
      if
      :: truth[update * ROWS + row] = truth[(update - 1) * ROWS + row]
      :: truth[update * ROWS + row] = update; write(rows[row], update)
      fi
    }
    write(lease, update)
  }
  is_finished = true
}

active proctype rank() {
  READER;
  byte lease_seen, rows_seen[ROWS], version, row, begun;
  bool whole, is_last_poll;
  do
  :: is_last_poll -> break
  :: else ->
    is_last_poll = is_finished;
    read_if_new(lease, lease_seen);
    if
    :: is_new ->
      whole = true;
      for (row : 0 .. ROWS - 1) {
        read_if_new(rows[row], rows_seen[row]);
        begun = BEGUN(rows[row]);
        if
        :: begun == rows_seen[row] && rows_seen[row] <= lease_seen
        :: else ->
          /* The test for garbage never refuses a sound tempod. */
          assert(begun > lease_seen && begun - 1 <= BEGUN(lease));
          whole = false
        fi;
        begun = 0
      }
      if
      :: whole ->
        d_step {
          /* Versions only rise, and each comes with exactly its own rows. */
          assert(lease_seen > version);
          version = lease_seen;
          for (row : 0 .. ROWS - 1) { assert(rows_seen[row] == truth[version * ROWS + row]) }
          row = 0
        }
      :: else
      fi
    :: else
    fi
  od;
  /* One poll after tempod's last write brings its last version. */
  assert(version == UPDATES)
}
