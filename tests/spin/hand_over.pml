/* client/triple_buffer.h: tables on their way from the link's thread to the engine's. */
#define TABLES 6
#define FRESH 4

byte head[3], tail[3];  /* the two halves of each buffer hold the table's number */
byte middle = 1;
byte published;

active proctype link() {
  byte back = 0, table, old;
  for (table : 1 .. TABLES) {
    head[back] = table;
    tail[back] = table;
    atomic { old = middle; middle = back | FRESH; published = table };
    back = old & ~FRESH
  }
}

active proctype engine() {
  byte front = 2, latest, due, old;
  do
  :: latest == TABLES -> break
  :: else ->
    due = published;
    if
    :: middle & FRESH ->
      atomic { old = middle; middle = front };
      front = old & ~FRESH
    :: else
    fi;
    /* A step gets all that was published before it, and its table does not change under it. */
    assert(head[front] >= due && head[front] >= latest);
    latest = head[front];
    assert(tail[front] == latest);
    assert(head[front] == latest)
  od
}
