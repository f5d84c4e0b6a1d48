from tensorboardX import SummaryWriter

with SummaryWriter("runs") as writer:
    writer.add_scalar("loss", 0.25, 1)
