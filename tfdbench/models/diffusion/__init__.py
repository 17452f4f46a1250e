"""The parts shared by TFD, CSDI, LSCD and CSBI."""
