grafiqs:
  _target_: faceuq.estimators.GraFIQs
  stage: 2 # at whose output the gradient is taken; 0 for the image
