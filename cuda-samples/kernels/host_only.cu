// Gets a fatbin container like any source, with nothing in it.
int twice(int value) { return 2 * value; }
