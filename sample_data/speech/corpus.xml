<?xml version="1.0" encoding="UTF-8"?>
<corpus name="train">
  <speaker-description name="speaker0"/>
  <speaker-description name="speaker1"/>
  <speaker-description name="speaker2"/>
  <recording name="rec00" audio="rec00.wav">
    <speaker name="speaker0"/>
    <segment name="1" start="0.0" end="0.83005">
      <orth>word6 word1 word6 word0</orth>
    </segment>
    <segment name="2" start="0.859375" end="1.59942">
      <orth>word9 word5 word5 [NOISE] word0</orth>
    </segment>
  </recording>
  <recording name="rec01" audio="rec01.wav">
    <speaker name="speaker1"/>
    <segment name="1" start="0.0" end="0.36005">
      <orth>word9</orth>
    </segment>
    <segment name="2" start="0.390625" end="1.03068">
      <orth>word5 word5 [NOISE] word2</orth>
    </segment>
  </recording>
  <recording name="rec02" audio="rec02.wav">
    <speaker name="speaker2"/>
    <segment name="1" start="0.0" end="1.19005">
      <orth>word2 [NOISE] word9 word8 word1</orth>
    </segment>
    <segment name="2" start="1.21875" end="1.53880">
      <orth>word6</orth>
    </segment>
  </recording>
  <recording name="rec03" audio="rec03.wav">
    <speaker name="speaker0"/>
    <segment name="1" start="0.0" end="0.30005">
      <orth>word9</orth>
    </segment>
    <segment name="2" start="0.328125" end="1.59817">
      <orth>word1 word2 word1 [NOISE] word4</orth>
    </segment>
  </recording>
  <recording name="rec04" audio="rec04.wav">
    <speaker name="speaker1"/>
    <segment name="1" start="0.0" end="0.35005">
      <orth>word6</orth>
    </segment>
    <segment name="2" start="0.375" end="1.17505">
      <orth>word8 word0 word3 [NOISE] word6 [NOISE]</orth>
    </segment>
  </recording>
  <recording name="rec05" audio="rec05.wav">
    <speaker name="speaker2"/>
    <segment name="1" start="0.0" end="0.89005">
      <orth>word5 [NOISE] word5 word4 word2 [NOISE]</orth>
    </segment>
    <segment name="2" start="0.90625" end="1.52630">
      <orth>word7 word3 word9</orth>
    </segment>
  </recording>
</corpus>
