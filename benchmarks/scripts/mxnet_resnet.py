"""python mxnet_resnet.py FOLDER: the model zoo's ResNet-50 with random weights, which cost the same as trained ones."""

import sys

import mxnet

network = mxnet.gluon.model_zoo.vision.resnet50_v1()
network.initialize(mxnet.init.Xavier())
network.hybridize()
network(mxnet.nd.zeros((1, 3, 224, 224))).wait_to_read()
network.export(f"{sys.argv[1]}/resnet-50")
