"""What Ethereum is: constants, kinds of fact, and the decoding of calls and logs. Nothing here does I/O."""
