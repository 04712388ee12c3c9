name: waitgate
